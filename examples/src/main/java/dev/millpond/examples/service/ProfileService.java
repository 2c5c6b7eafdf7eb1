package dev.millpond.examples.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.coroutine.Co;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import dev.millpond.redis.MillpondRedis;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import javax.sql.DataSource;

/**
 * A line server that answers a user's name with that user's profile. Each request asks MariaDB, PostgreSQL, Redis and
 * an HTTP endpoint side by side, so it takes as long as the slowest of them, and however many clients there are, they
 * share ten connections to each database.
 *
 * <p>It expects {@code accounts(name, plan)} in MariaDB, {@code orders(customer)} in PostgreSQL, and an endpoint that
 * answers {@code ?user=name} with a line of text.
 */
public final class ProfileService implements AutoCloseable {
    private static final Duration DEADLINE = Duration.ofSeconds(10);

    private final MillpondDataSource accounts;
    private final MillpondDataSource orders;
    private final MillpondRedis redis;
    private final HttpClient http = HttpClient.newHttpClient();
    private final URI advice;
    private final Server server;

    /** Starts serving on 127.0.0.1. Port 0 takes a free one. */
    public ProfileService(int port, String mariaDbUrl, String postgresUrl, String redisUrl, URI advice) {
        accounts =
                MillpondDataSource.builder().url(mariaDbUrl).maximumPoolSize(10).build();
        orders = MillpondDataSource.builder()
                .url(postgresUrl)
                .maximumPoolSize(10)
                .build();
        redis = MillpondRedis.create(redisUrl);
        this.advice = advice;
        server = Server.builder()
                .bind(port)
                .framing(Framing.delimiter("\n").maximumLength(200))
                .onReceive((connection, name) -> connection.sendFrame(profileOf(new String(name, UTF_8))))
                .start();
    }

    /** Takes the constructor's five arguments, and serves until the JVM is told to stop. */
    public static void main(String[] args) {
        if (args.length != 5) {
            throw new IllegalArgumentException("Expected: port mariadb-url postgresql-url redis-url http-url");
        }
        var service = new ProfileService(Integer.parseInt(args[0]), args[1], args[2], args[3], URI.create(args[4]));
        Runtime.getRuntime().addShutdownHook(new Thread(service::close));
        System.out.println("Listening on 127.0.0.1:" + service.port());
    }

    /** The port that it listens on. */
    public int port() {
        return server.port();
    }

    /** If one of the four fails, the others are cancelled, and the server logs it and closes that client's connection. */
    private String profileOf(String name) {
        List<String> parts = Co.batch(
                () -> "plan=" + lookUp(accounts, "SELECT plan FROM accounts WHERE name = ?", name),
                () -> "orders=" + lookUp(orders, "SELECT count(*) FROM orders WHERE customer = ?", name),
                () -> "visits=" + redis.incr("visits:" + name),
                () -> "advice=" + adviceFor(name));
        return String.join(" ", parts);
    }

    private static String lookUp(DataSource database, String sql, String name) throws SQLException {
        try (var connection = database.getConnection();
                PreparedStatement query = connection.prepareStatement(sql)) {
            query.setString(1, name);
            try (ResultSet rows = query.executeQuery()) {
                return rows.next() ? rows.getString(1) : "none";
            }
        }
    }

    private String adviceFor(String name) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(advice + "?user=" + URLEncoder.encode(name, UTF_8)))
                .timeout(DEADLINE)
                .build();
        HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() != 200) {
            throw new IOException("The advice endpoint answered with status " + response.statusCode());
        }
        return response.body().strip();
    }

    /** Closes the server first, so that the requests in progress can still use the pools. */
    @Override
    public void close() {
        try (accounts;
                orders;
                redis;
                http) {
            server.close();
        }
    }
}
