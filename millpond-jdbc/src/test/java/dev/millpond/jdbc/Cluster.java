package dev.millpond.jdbc;

import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** A primary and its replicas, with a table {@code counter} of 64 rows. */
final class Cluster implements AutoCloseable {
    static final int ROWS = 64;

    /** How a pool lends. */
    enum Mode {
        PLAIN,
        SHARING,
        PIPELINING
    }

    /** A row's value, and the port of the server that gave it. */
    record Seen(long value, int port) {
        static Seen of(ResultSet row) throws SQLException {
            return new Seen(row.getLong(1), row.getInt(2));
        }
    }

    final SqlServer primary;
    final List<SqlServer> replicas = new ArrayList<>();
    private final boolean postgres;

    Cluster(boolean postgres, int replicaCount, String... settings) {
        this.postgres = postgres;
        primary = postgres ? PostgresServer.start(settings) : MariaDbServer.startPrimary(settings);
        primary.execute("CREATE TABLE counter (id int PRIMARY KEY, n bigint)");
        var rows = new ArrayList<String>();
        for (int id = 0; id < ROWS; id++) {
            rows.add("(" + id + ", 0)");
        }
        primary.execute("INSERT INTO counter VALUES " + String.join(", ", rows));
        if (primary instanceof PostgresServer server) {
            // One at a time, since each backup's checkpoint recycles WAL that a starting standby needs.
            Stream.generate(server::startStandby).limit(replicaCount).forEach(replicas::add);
        } else {
            Stream.generate(() -> CompletableFuture.supplyAsync(
                            ((MariaDbServer) primary)::startReplica, task -> new Thread(task).start()))
                    .limit(replicaCount)
                    .toList()
                    .forEach(replica -> replicas.add(replica.join()));
        }
    }

    SqlServer replica() {
        return replicas.getFirst();
    }

    static String url(Db db, SqlServer server, int port) {
        return db == Db.MYSQL ? ((MariaDbServer) server).mysqlUrl(port) : server.url(port);
    }

    /** A pool on every server, which has not started. */
    MillpondDataSource pool(Db db, Mode mode) {
        var pool = new MillpondDataSource();
        pool.setJdbcUrl(url(db, primary, primary.port()));
        pool.setReplicaUrls(
                replicas.stream().map(each -> url(db, each, each.port())).toList());
        pool.setUsername(primary.user());
        pool.setPassword(primary.password());
        pool.setMaximumPoolSize(4);
        pool.setConnectionSharing(mode == Mode.SHARING);
        pool.setPipelining(mode == Mode.PIPELINING);
        return pool;
    }

    String select(int id) {
        return "SELECT n, " + (postgres ? "inet_server_port()" : "@@global.port") + " FROM counter WHERE id = " + id;
    }

    Seen read(Connection connection, int id) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(select(id))) {
            row.next();
            return Seen.of(row);
        }
    }

    /** Reads in a read-only transaction, with the calls that Spring makes. */
    Seen read(MillpondDataSource pool, int id) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            connection.setAutoCommit(false);
            Seen seen = read(connection, id);
            connection.commit();
            connection.setAutoCommit(true);
            connection.setReadOnly(false);
            return seen;
        }
    }

    static void write(MillpondDataSource pool, int id, long value) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            write(connection, id, value);
        }
    }

    static void write(Connection connection, int id, long value) throws SQLException {
        try (PreparedStatement update = connection.prepareStatement("UPDATE counter SET n = ? WHERE id = ?")) {
            update.setLong(1, value);
            update.setInt(2, id);
            update.executeUpdate();
        }
    }

    /** Waits until reads go to this server. */
    void awaitReadsOn(MillpondDataSource pool, SqlServer server) {
        Sandbox.eventually(() -> read(pool, 0).port() == server.port());
    }

    static void pause(SqlServer replica, boolean paused) {
        if (replica instanceof PostgresServer standby) {
            standby.setReplayPaused(paused);
        } else {
            ((MariaDbServer) replica).setReplayPaused(paused);
        }
    }

    /** Has a replica apply each commit this late. MySQL's family counts in whole seconds. */
    static void delay(SqlServer replica, boolean delayed) {
        if (replica instanceof PostgresServer) {
            replica.execute(
                    "ALTER SYSTEM SET recovery_min_apply_delay = " + (delayed ? 3 : 0), "SELECT pg_reload_conf()");
        } else {
            String change = MariaDbServer.isMySql() ? "REPLICATION SOURCE TO SOURCE" : "MASTER TO MASTER";
            replica.execute("STOP REPLICA", "CHANGE " + change + "_DELAY = " + (delayed ? 1 : 0), "START REPLICA");
        }
    }

    static void promote(SqlServer replica) {
        if (replica instanceof PostgresServer standby) {
            standby.promote();
        } else {
            ((MariaDbServer) replica).promote();
        }
    }

    @Override
    public void close() {
        replicas.forEach(SqlServer::close);
        primary.close();
    }
}
