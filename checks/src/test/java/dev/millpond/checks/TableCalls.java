package dev.millpond.checks;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds the calls of Millpond's API in a page's tables, and turns each into code that compiles only if it is right. */
final class TableCalls {
    /** A call as a method that takes its receiver. If it has several readings, one must compile. */
    record Call(String place, List<String> readings) {}

    private static final Pattern SPAN = Pattern.compile("`([^`]+)`");
    private static final Pattern QUALIFIED = Pattern.compile("(\\w+)\\.([a-z]\\w*|[A-Z_]+)(\\(.*)?");
    private static final Pattern BARE = Pattern.compile("[a-z]\\w*\\(.*\\)");
    private static final Pattern FOREIGN_COLUMN = Pattern.compile("(?i)swoole|swow|hikari|jedis|other program");

    /** An argument that is only a name stands for a value of whatever type is wanted there. */
    private static final Pattern PLACEHOLDER =
            Pattern.compile("(?<=[(,] ?)(?!true|false|null)([a-z]\\w*(\\.{3})?|\\.{3})(?=[,)])");

    private static final List<String> PACKAGES = Stream.of(
                    "coroutine", "jdbc", "lock", "micrometer", "net", "pool", "redis")
            .map(name -> "dev.millpond." + name + ".")
            .toList();

    /** The names that the docs give to variables. */
    private static final Map<String, List<String>> VARIABLES = Map.of(
            "connection", List.of("dev.millpond.net.Connection", "Connection"),
            "client", List.of("Client"),
            "db", List.of("MillpondDataSource"),
            "framing", List.of("Framing"),
            "lease", List.of("Lease<Object>"),
            "pool", List.of("dev.millpond.pool.Pool<Object>"),
            "redis", List.of("MillpondRedis"),
            "server", List.of("Server"));

    /** What a call with no receiver can be made on, by page. Elsewhere such a text may be SQL. */
    private static final Map<String, String> RECEIVERS = Map.of(
            "coroutines.md", "Scope Coroutine<Object> Channel<Object>",
            "server.md", "ServerBuilder dev.millpond.net.Connection Framing",
            "clients.md", "ClientBuilder Client",
            "locks.md", "ProcessLocks ProcessMutex ProcessSemaphore",
            "from-swoole.md",
                    "dev.millpond.pool.Pool<Object> Coroutine<Object> ProcessLocks ProcessMutex ProcessReadWriteLock"
                            + " ServerBuilder");

    private TableCalls() {}

    static List<Call> in(String page, String text) {
        var calls = new ArrayList<Call>();
        List<String> lines = text.lines().toList();
        String[] header = {};
        for (int i = 0; i < lines.size(); i++) {
            String[] cells = lines.get(i).startsWith("|") ? lines.get(i).split("(?<!\\\\)\\|", -1) : new String[0];
            if (header.length == 0 || cells.length == 0) {
                header = cells;
                continue;
            }
            for (int column = 0; column < Math.min(cells.length, header.length); column++) {
                if (FOREIGN_COLUMN.matcher(header[column]).find()) {
                    continue;
                }
                for (Matcher span = SPAN.matcher(cells[column]); span.find(); ) {
                    List<String> readings = readings(page, span.group(1));
                    if (!readings.isEmpty()) {
                        calls.add(new Call(page + ":" + (i + 1) + ": " + span.group(1), readings));
                    }
                }
            }
        }
        return calls;
    }

    private static List<String> readings(String page, String span) {
        String code = PLACEHOLDER.matcher(span).replaceAll("any()");
        Matcher qualified = QUALIFIED.matcher(span);
        if (!qualified.matches()) {
            return BARE.matcher(span).matches() && RECEIVERS.containsKey(page)
                    ? on(List.of(RECEIVERS.get(page).split(" ")), "it." + code)
                    : List.of();
        }
        String receiver = qualified.group(1);
        String member = code.substring(receiver.length());
        if (VARIABLES.containsKey(receiver)) {
            // With no brackets it may be the name of a property or a metric.
            return span.contains("(") ? on(VARIABLES.get(receiver), "it" + member) : List.of();
        }
        return type(receiver)
                .map(type -> receiver.equals("Connection") ? VARIABLES.get("connection") : List.of(type))
                .map(types -> on(types, "it" + member))
                .orElse(List.of());
    }

    /** Java lets an instance reach static members too. A method that is only named is tried with any arguments. */
    private static List<String> on(List<String> types, String code) {
        Stream<String> endings = code.endsWith(")")
                ? Stream.of("")
                : Stream.of("", "()", "(any())", "(any(), any())", "(any(), any(), any())");
        return endings.flatMap(ending -> types.stream()
                        .map(type -> "<T> T any() { return null; } void call(" + type + " it) throws Exception { "
                                + ((code + ending).endsWith(")") ? "" : "Object value = ") + code + ending + "; }"))
                .toList();
    }

    private static Optional<String> type(String simpleName) {
        return PACKAGES.stream()
                .map(prefix -> prefix + simpleName)
                .filter(name -> TableCalls.class.getResource("/" + name.replace('.', '/') + ".class") != null)
                .findFirst();
    }
}
