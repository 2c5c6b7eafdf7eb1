package dev.millpond.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.pool.Pool;
import dev.millpond.redis.MillpondRedis;
import dev.millpond.redis.MillpondRedisBuilder;
import java.net.URI;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/** A Redis server behind the pool of exclusive connections. Pipelined commands share a few, and need no sizing. */
final class RedisBackend implements Backend {
    private static final Pattern WORD = Pattern.compile("\"([^\"]*)\"(?!\\S)|'([^']*)'(?!\\S)|(\\S+)");
    private static final Pattern PLACEHOLDER = Pattern.compile("\\?");
    private static final Pattern LOGIN = Pattern.compile("([^:]*):(.*)@");

    /** These change nothing, but Redis calls a command read-only only if it reads keys. */
    private static final Set<String> KEYLESS = Set.of("ping", "echo", "time");

    private final Workload workload;
    private final MillpondRedis redis;
    private final List<Word> words;
    private String name = "Redis";

    /** In a quoted word, a question mark is only a question mark. */
    private record Word(String text, boolean quoted) {
        static Word of(MatchResult match) {
            String word = match.group();
            boolean quoted = match.group(3) == null;
            return new Word(quoted ? word.substring(1, word.length() - 1) : word, quoted);
        }

        /** It is then a piece of a value that was meant to stay whole. */
        boolean hasStrayQuote() {
            return !quoted && text.matches("[\"'].*|[^\"]*\"|[^']*'");
        }

        int placeholders() {
            return quoted ? 0 : (int) PLACEHOLDER.matcher(text).results().count();
        }

        String filled(Iterator<Parameter> parameters) {
            return quoted
                    ? text
                    : PLACEHOLDER
                            .matcher(text)
                            .replaceAll(_ -> Matcher.quoteReplacement(
                                    parameters.next().next().toString()));
        }
    }

    RedisBackend(Workload workload, @Nullable String password) {
        MillpondRedisBuilder builder =
                MillpondRedis.builder().uri(workload.url).maximumSize(1).borrowTimeout(LONGEST_WAIT);
        if (workload.user != null || password != null) {
            logIn(builder, workload, password);
        }
        this.workload = workload;
        this.redis = builder.build();
        this.words = WORD.matcher(Objects.requireNonNullElse(workload.query, ""))
                .results()
                .map(Word::of)
                .toList();
    }

    /** The builder replaces user and password together, so the one that was not given is taken from the URL. */
    private static void logIn(MillpondRedisBuilder builder, Workload workload, @Nullable String password) {
        Matcher inUrl = LOGIN.matcher(URI.create(workload.url).getAuthority());
        boolean found = inUrl.lookingAt();
        String user = Objects.requireNonNullElse(workload.user, found ? inUrl.group(1) : "");
        String secret = Objects.requireNonNullElse(password, found ? inUrl.group(2) : "");
        if (user.isEmpty()) {
            builder.password(secret);
        } else {
            builder.user(user, secret);
        }
    }

    @Override
    public void start(int size) throws SQLException {
        workload.require(
                words.stream().noneMatch(Word::hasStrayQuote),
                "Quotes in a Redis command must go around a whole word. Pass a value that holds quotes as a --param");
        workload.requireParameters(words.stream().mapToInt(Word::placeholders).sum());
        try {
            name = "Redis " + field(redis.info("server"), "redis_version");
        } catch (JedisException e) {
            throw Failure.cannotConnect(Failure.root(e));
        }
        requireRoomFor(size);
    }

    @Override
    public void trial() {
        try (var connection = new Held(redis.borrow())) {
            if (!words.isEmpty() && !workload.allowWrites) {
                requireReadOnly(connection.jedis);
            }
            connection.query(0);
        } catch (JedisException e) {
            throw new Failure("The query failed", e);
        }
    }

    private void requireReadOnly(Jedis jedis) {
        String command = words.getFirst().text().toLowerCase(Locale.ROOT);
        String subcommand = words.size() > 1 ? command + "|" + words.get(1).text() : command;
        List<?> described = (List<?>) jedis.sendCommand(Protocol.Command.COMMAND, "INFO", command, subcommand);
        if (described.getFirst() == null) {
            throw new Failure("Redis has no command named " + words.getFirst().text() + ".");
        }
        boolean readOnly = described.stream()
                .filter(Objects::nonNull)
                .flatMap(entry -> ((List<?>) ((List<?>) entry).get(2)).stream())
                .anyMatch(flag -> new String((byte[]) flag, UTF_8).equals("readonly"));
        if (!readOnly && !KEYLESS.contains(command)) {
            throw new Failure(
                    "Redis does not list " + words.getFirst().text() + " as read-only. Pass --allow-writes to run it.");
        }
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String query() {
        return Objects.requireNonNullElse(workload.query, "ECHO ?");
    }

    @Override
    public Optional<Capacity> capacity() {
        String clients = redis.info("clients");
        return Optional.of(new Capacity(
                "maxclients",
                Integer.parseInt(field(clients, "maxclients")),
                Integer.parseInt(field(clients, "connected_clients"))));
    }

    private static String field(String info, String key) {
        return info.lines()
                .filter(line -> line.startsWith(key + ":"))
                .map(line -> line.substring(key.length() + 1))
                .findFirst()
                .orElseThrow(() -> new Failure("The server's INFO has no " + key + ". Redis 6.2 or later is needed."));
    }

    @Override
    public Pool<?> engine() {
        return redis.pools().stream()
                .filter(pool -> pool.name().endsWith("-exclusive"))
                .findFirst()
                .orElseThrow();
    }

    @Override
    public Borrowed borrow() {
        return new Held(redis.borrow());
    }

    @Override
    public void close() {
        redis.close();
    }

    private final class Held implements Borrowed {
        private final Jedis jedis;

        Held(Jedis jedis) {
            this.jedis = jedis;
        }

        @Override
        public void query(int number) {
            if (words.isEmpty()) {
                String sent = Integer.toString(number);
                if (!sent.equals(jedis.echo(sent))) {
                    throw new JedisDataException("Coroutine " + number + " got a wrong echo");
                }
                return;
            }
            Iterator<Parameter> parameters = workload.parameters.iterator();
            byte[] command = words.getFirst().text().getBytes(UTF_8);
            jedis.sendCommand(
                    () -> command,
                    words.stream().skip(1).map(word -> word.filled(parameters)).toArray(String[]::new));
        }

        @Override
        public OptionalLong sessionId() {
            return OptionalLong.of(jedis.clientId());
        }

        @Override
        public void close() {
            jedis.close();
        }
    }
}
