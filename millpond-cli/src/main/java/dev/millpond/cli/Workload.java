package dev.millpond.cli;

import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The options that both commands share: where to connect, what to run, and how hard. */
final class Workload {
    static final String PASSWORD = "MILLPOND_PASSWORD";

    @Option(names = "--url", description = "A JDBC URL, or a redis:// or rediss:// one.")
    String url = "jdbc:h2:mem:millpond";

    @Option(
            names = "--user",
            description = "The user, unless the URL names one. The password comes from " + PASSWORD + ".")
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
            description = "The value of the query's next '?': a number, text, or a range such as 1..5000 to draw from.")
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

    /** Logs in, and runs the query once to see that it works. */
    Backend connect(Terminal terminal, Secrets secrets) throws SQLException {
        if (query == null && !parameters.isEmpty()) {
            throw new Failure("--param needs a --query.");
        }
        if (query != null && query.isBlank()) {
            throw new Failure("--query is empty.");
        }
        String password =
                askPassword ? terminal.prompt().get() : terminal.environment().get(PASSWORD);
        if (password != null) {
            secrets.add(password);
        }
        if (url.startsWith("jdbc:")) {
            return JdbcBackend.open(this, password);
        }
        if (url.startsWith("redis://") || url.startsWith("rediss://")) {
            return RedisBackend.open(this, password);
        }
        throw new Failure("--url must start with jdbc:, redis:// or rediss://.");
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
