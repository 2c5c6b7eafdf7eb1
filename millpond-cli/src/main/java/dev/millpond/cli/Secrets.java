package dev.millpond.cli;

import java.util.Comparator;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Keeps passwords out of messages. Drivers quote URLs, and pieces of those they cannot parse. */
final class Secrets {
    private static final Pattern IN_URL = Pattern.compile("(?i)(?:password\\d?|pwd)=([^&;]+)|//(?:[^:@/]*:)?(.+)@");

    private final Set<String> passwords =
            new TreeSet<>(Comparator.comparingInt(String::length).reversed().thenComparing(Comparator.naturalOrder()));

    /** Learns the passwords in any URLs among the arguments. */
    Secrets(String... arguments) {
        for (String argument : arguments) {
            IN_URL.matcher(argument).results().forEach(found -> add(found.group(found.group(1) != null ? 1 : 2)));
        }
    }

    void add(String password) {
        if (!password.isEmpty()) {
            passwords.add(password);
        }
    }

    String hide(String message) {
        for (String password : passwords) {
            message = message.replace(password, "***");
        }
        return message;
    }
}
