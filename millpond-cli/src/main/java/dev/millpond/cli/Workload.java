package dev.millpond.cli;

import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

/** The options that both commands share: where to connect, what to run, and how hard. */
final class Workload {
    private static final Pattern USER_IN_URL = Pattern.compile("(?i)jdbc:.*[?&;]user=([^&;]*)");
    static final String PASSWORD = "MILLPOND_PASSWORD";

    @Spec(Spec.Target.MIXEE)
    CommandSpec command = CommandSpec.create();

    @Option(names = "--url", description = "A JDBC URL, or a redis:// or rediss:// one.")
    String url = "jdbc:h2:mem:millpond";

    @Option(
            names = "--user",
            description = "The user, if the URL names none. The password comes from " + PASSWORD + ".")
    @Nullable
    String user;

    @Option(names = "--ask-password", description = "Ask for the password on the terminal.")
    boolean askPassword;

    @Option(
            names = "--query",
            description = "The SQL or Redis command to repeat. Without one, a sum or an ECHO whose answer is checked.")
    @Nullable
    String query;

    @Option(
            names = "--param",
            paramLabel = "<value>",
            converter = Parameter.Parser.class,
            showDefaultValue = picocli.CommandLine.Help.Visibility.NEVER,
            description = "The value of the query's next '?': a number, a range such as 1..5000 to draw from, or text."
                    + " Start with text: to keep 7 or 1-3 as text.")
    List<Parameter> parameters = new ArrayList<>();

    @Option(names = "--allow-writes", description = "Let the query change data.")
    boolean allowWrites;

    @Option(names = "--coroutines", converter = Count.class, description = "How many callers share the pool.")
    int coroutines = 1_024;

    @Option(
            names = "--duration",
            converter = Span.class,
            defaultValue = "2s",
            description = "How long to time each pool size: 500ms, 2s, 1m.")
    Duration duration = Duration.ZERO;

    /** Checks that the options fit together, and only then asks for the password. */
    @Nullable
    String password(Terminal terminal, Passwords passwords) {
        require(isJdbc() || url.matches("rediss?://.*"), "--url must start with jdbc:, redis:// or rediss://");
        Matcher named = USER_IN_URL.matcher(url);
        require(
                user == null || !named.lookingAt() || named.group(1).equals(user), // Drivers differ in which wins.
                "The URL names a user other than --user. Remove one of them");
        require(query != null || parameters.isEmpty(), "--param needs a --query");
        require(query == null || !query.isBlank(), "--query is empty");
        String password =
                askPassword ? terminal.prompt().get() : terminal.environment().get(PASSWORD);
        passwords.learnLogin(user, password);
        return password;
    }

    boolean isJdbc() {
        return url.startsWith("jdbc:");
    }

    /** Logs in, checks that a pool of this size fits, and runs the query once to see that it works. */
    Backend connect(@Nullable String password, boolean pipelining, int size) throws SQLException {
        Backend backend = isJdbc() ? new JdbcBackend(this, password, pipelining) : new RedisBackend(this, password);
        try {
            backend.start(size);
            long due = System.nanoTime() + duration.toNanos();
            Watchdog.run(() -> due, backend::trial);
            return backend;
        } catch (SQLException | RuntimeException e) {
            backend.close();
            throw e;
        }
    }

    void requireParameters(int placeholders) {
        require(
                placeholders == parameters.size(),
                "The query has %d '?' but %d --param".formatted(placeholders, parameters.size()));
    }

    /** Refuses the command line, as the parser would have. */
    void require(boolean condition, String mistake) {
        if (!condition) {
            throw new ParameterException(command.commandLine(), mistake);
        }
    }

    /** A whole number of things. */
    static final class Count implements ITypeConverter<Integer> {
        private static final int MOST = 1_000_000;

        @Override
        public Integer convert(String text) {
            int count = text.matches("\\d{1,7}") ? Integer.parseInt(text) : 0;
            if (count < 1 || count > MOST) {
                throw new TypeConversionException("'" + text + "' is not a number from 1 to " + MOST);
            }
            return count;
        }
    }

    /** A length of time with its unit. */
    static final class Span implements ITypeConverter<Duration> {
        private static final Pattern FORM = Pattern.compile("([1-9]\\d{0,5})(ms|s|m)");

        @Override
        public Duration convert(String text) {
            Matcher span = FORM.matcher(text);
            if (!span.matches()) {
                throw new TypeConversionException("'" + text + "' is not a time such as 500ms, 2s or 1m");
            }
            long amount = Long.parseLong(span.group(1));
            return switch (span.group(2)) {
                case "ms" -> Duration.ofMillis(amount);
                case "s" -> Duration.ofSeconds(amount);
                default -> Duration.ofMinutes(amount);
            };
        }
    }
}
