package dev.millpond.cli;

import dev.millpond.jdbc.internal.driver.Secrets;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Tells the pool's masker of everything that may hold a password. Drivers and the parser quote what they are given. */
final class Passwords {
    /** Starts with a word and a space, as no URL does. Its {@code token = 1} would have every 1 in a message hidden. */
    private static final Pattern QUERY = Pattern.compile("(--query=)?\\s*\\w+\\s");

    private final List<Secrets> known = new ArrayList<>();

    /** Any other argument may be a URL, also one after a mistyped option. */
    Passwords(String... arguments) {
        for (String argument : arguments) {
            if (!QUERY.matcher(argument).lookingAt()) {
                learn(argument.replaceFirst("^--[\\w-]+=(?=\\w+:)", ""), null);
            }
        }
    }

    /** The server repeats a user that it does not know, and other tools take "user:password" or "user/password". */
    void learnLogin(@Nullable String user, @Nullable String password) {
        learn(user == null ? null : "//" + user.replaceFirst("^([^:]*?)/", "$1:") + "@", password);
    }

    private void learn(@Nullable String url, @Nullable String password) {
        known.add(new Secrets(url, new Properties(), password));
    }

    String hide(String message) {
        String hidden = message;
        for (Secrets secrets : known) {
            hidden = secrets.hide(hidden);
        }
        return hidden;
    }
}
