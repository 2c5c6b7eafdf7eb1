package dev.millpond.testkit;

import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A throwaway database server with room for 600 connections, an administrator, and an unprivileged user who may do
 * anything in the database {@value #DATABASE}. Both log in with passwords.
 *
 * <p>URLs carry no credentials, and already have a query, so add options with {@code &}. Methods that run SQL need the
 * server's JDBC driver on the class path.
 */
public abstract class SqlServer extends ServerProcess {
    public static final String DATABASE = "millpond";

    SqlServer(String name) {
        super(name);
    }

    /** The URL without TLS, for a port that leads to this server. */
    public abstract String url(int port);

    /** The URL with TLS, which verifies the certificate and the host name, for a port that leads to this server. */
    public abstract String tlsUrl(int port);

    /** The socket file itself. */
    public abstract Path unixSocket();

    abstract String sessionIdQuery();

    abstract String sessionsQuery();

    abstract void terminate(Statement admin, long sessionId) throws SQLException;

    public final String url() {
        return url(port());
    }

    public final String url(FaultRelay relay) {
        return url(relay.port());
    }

    public final String tlsUrl() {
        return tlsUrl(port());
    }

    public final String user() {
        return "app";
    }

    public final String password() {
        return "app-secret";
    }

    public final String adminUser() {
        return "admin";
    }

    public final String adminPassword() {
        return "admin-secret";
    }

    /** Opens an unpooled connection as the unprivileged user. */
    public final Connection connect() throws SQLException {
        return DriverManager.getConnection(url(), user(), password());
    }

    public final Connection connectAsAdmin() throws SQLException {
        return DriverManager.getConnection(url(), adminUser(), adminPassword());
    }

    /** Runs statements as the administrator. The unprivileged user may use the tables that they create. */
    public final void execute(String... statements) {
        asAdmin(admin -> {
            for (String sql : statements) {
                admin.execute(sql);
            }
            return true;
        });
    }

    /** Runs a query as the administrator, and returns the first column of its first row. */
    public final long queryLong(String sql) {
        return asAdmin(admin -> numbers(admin, sql).getFirst());
    }

    /** As {@link #queryLong}, for text. */
    public final String queryText(String sql) {
        return asAdmin(admin -> {
            try (ResultSet rows = admin.executeQuery(sql)) {
                rows.next();
                return rows.getString(1);
            }
        });
    }

    /** The server's id for the session behind a connection. This runs a query on it. */
    public final long sessionId(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return numbers(statement, sessionIdQuery()).getFirst();
        }
    }

    /** The ids of the sessions of every user but the administrator. */
    public final List<Long> sessionIds() {
        return asAdmin(admin -> numbers(admin, sessionsQuery()));
    }

    /** How many sessions there are of every user but the administrator. */
    public final int sessions() {
        return sessionIds().size();
    }

    /** Ends the present sessions of every user but the administrator, waits until they are gone, and counts them. */
    public final int killSessions() {
        return asAdmin(admin -> end(admin, numbers(admin, sessionsQuery())));
    }

    /** Ends one of {@link #sessionIds}, and waits until it is gone. */
    public final void killSession(long sessionId) {
        asAdmin(admin -> end(admin, List.of(sessionId)));
    }

    private int end(Statement admin, List<Long> sessionIds) throws SQLException {
        for (long id : sessionIds) {
            terminate(admin, id);
        }
        Unchecked.await("sessions to end", () -> Collections.disjoint(sessionIds, numbers(admin, sessionsQuery())));
        return sessionIds.size();
    }

    private interface Work<T> {
        T run(Statement admin) throws SQLException;
    }

    private <T> T asAdmin(Work<T> work) {
        return Unchecked.call(() -> {
            try (Connection connection = connectAsAdmin();
                    Statement admin = connection.createStatement()) {
                return work.run(admin);
            }
        });
    }

    private static List<Long> numbers(Statement statement, String sql) throws SQLException {
        var numbers = new ArrayList<Long>();
        try (ResultSet rows = statement.executeQuery(sql)) {
            while (rows.next()) {
                numbers.add(rows.getLong(1));
            }
        }
        return numbers;
    }
}
