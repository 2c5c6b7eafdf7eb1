package dev.millpond.examples.chat;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.coroutine.Co;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.lock.ProcessMutex;
import dev.millpond.net.Connection;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.net.ServerBuilder;
import dev.millpond.redis.MillpondRedis;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A chat server that speaks in lines.
 *
 * <pre>
 * LOGIN token      OK, your name, and how many direct messages you missed
 * MSG name text    FROM you text, on each of that user's devices
 * JOIN room
 * SAY room text    ROOM room you text, to the others in it
 * PING             keeps a quiet connection open
 * </pre>
 *
 * <p>It expects the tables {@code logins(token, name)} and {@code history(sent, sender, recipient, body)}.
 */
public final class ChatGateway {
    private static final Duration HISTORY_KEPT = Duration.ofDays(30);

    /** What a connection carries once it has logged in. Other connections' handlers read the rooms. */
    private record User(String name, Set<String> rooms) {}

    private final MillpondDataSource db;
    private final MillpondRedis redis;
    private final ProcessMutex pruning;

    /** Gateways on one machine share the lock, so that only one at a time prunes the history. */
    public ChatGateway(MillpondDataSource db, MillpondRedis redis, ProcessMutex pruning) {
        this.db = db;
        this.redis = redis;
        this.pruning = pruning;
    }

    /** Serves on 127.0.0.1 until SIGTERM or Ctrl-C. */
    public static void main(String[] args) {
        if (args.length != 4) {
            throw new IllegalArgumentException("Expected: port jdbc-url redis-url lock-file");
        }
        var gateway = new ChatGateway(
                MillpondDataSource.builder().url(args[1]).build(),
                MillpondRedis.create(args[2]),
                ProcessLocks.mutex(Path.of(args[3])));
        Server server = gateway.server(Duration.ofHours(1))
                .bind(Integer.parseInt(args[0]))
                .closeOnSigterm()
                .start();
        System.out.println("Listening on 127.0.0.1:" + server.port());
    }

    /** The server, ready to be bound and started. */
    public ServerBuilder server(Duration pruneEvery) {
        return Server.builder()
                .framing(Framing.delimiter("\n").maximumLength(4096))
                .idleTimeout(Duration.ofMinutes(1))
                .onStart(_ -> Co.every(pruneEvery, this::prune))
                .onReceive((connection, line) -> connection.sendFrame(answer(connection, new String(line, UTF_8))))
                .onClose(ChatGateway::leave)
                .onStop(server -> server.connections().forEach(each -> each.trySendFrame("BYE")));
    }

    private String answer(Connection connection, String line) throws SQLException {
        String[] words = line.strip().split(" ", 3);
        if (!(connection.attachment() instanceof User user)) {
            return words[0].equals("LOGIN") && words.length == 2 ? logIn(connection, words[1]) : "ERR log in first";
        }
        return switch (words[0] + "/" + words.length) {
            case "PING/1" -> "OK";
            case "MSG/3" -> message(connection.server(), user, words[1], words[2]);
            case "JOIN/2" -> user.rooms().add(words[1]) ? "OK" : "ERR already there";
            case "SAY/3" -> say(connection, user, words[1], words[2]);
            default -> "ERR unknown command";
        };
    }

    private String logIn(Connection connection, String token) throws SQLException {
        Optional<String> found = db.readOne("SELECT name FROM logins WHERE token = ?", row -> row.getString(1), token);
        if (found.isEmpty()) {
            return "ERR wrong token";
        }
        String name = found.get();
        connection.attach(new User(name, ConcurrentHashMap.newKeySet()));
        connection.bind(name);
        return "OK " + name + " " + Objects.requireNonNullElse(redis.getDel("missed:" + name), "0");
    }

    private String message(Server server, User sender, String recipient, String text) {
        boolean delivered = false;
        for (Connection device : server.connectionsOf(recipient)) {
            delivered |= device.trySendFrame("FROM " + sender.name() + " " + text);
        }
        if (!delivered) {
            redis.incr("missed:" + recipient);
        }
        record(sender, recipient, text);
        return "OK";
    }

    private String say(Connection speaker, User user, String room, String text) {
        if (!user.rooms().contains(room)) {
            return "ERR join it first";
        }
        tell(speaker, room, "ROOM " + room + " " + user.name() + " " + text);
        record(user, "#" + room, text);
        return "OK";
    }

    private static void leave(Connection connection) {
        if (connection.attachment() instanceof User user) {
            String why = connection.closeReason().orElseThrow().name().toLowerCase(Locale.ROOT);
            user.rooms().forEach(room -> tell(connection, room, "LEFT " + room + " " + user.name() + " " + why));
        }
    }

    /** A member who has stopped reading misses the line, and holds up nobody. */
    private static void tell(Connection speaker, String room, String line) {
        for (Connection each : speaker.server().connections()) {
            if (!each.equals(speaker)
                    && each.attachment() instanceof User member
                    && member.rooms().contains(room)) {
                each.trySendFrame(line);
            }
        }
    }

    /** In the background: the sender does not wait for the database, but a closing server does. */
    private void record(User sender, String recipient, String text) {
        Timestamp now = Timestamp.from(Instant.now());
        Co.go(() -> update("INSERT INTO history VALUES (?, ?, ?, ?)", now, sender.name(), recipient, text));
    }

    private void prune() throws SQLException {
        if (pruning.tryLock()) {
            Co.defer(pruning::unlock);
            update(
                    "DELETE FROM history WHERE sent < ?",
                    Timestamp.from(Instant.now().minus(HISTORY_KEPT)));
        }
    }

    private void update(String sql, Object... values) throws SQLException {
        try (var connection = db.getConnection();
                PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            statement.executeUpdate();
        }
    }
}
