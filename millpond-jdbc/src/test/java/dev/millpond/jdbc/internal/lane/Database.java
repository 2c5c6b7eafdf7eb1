package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** The databases and drivers that have lanes, and what the tests of reads share. */
enum Database {
    POSTGRESQL,
    MARIADB,
    MYSQL_DRIVER;

    SqlServer server() {
        return this == POSTGRESQL ? PostgresServer.shared() : MariaDbServer.shared();
    }

    String url(int port) {
        return this == MYSQL_DRIVER ? MariaDbServer.shared().mysqlUrl(port) : server().url(port);
    }

    Connection connect() throws SQLException {
        return DriverManager.getConnection(url(server().port()), server().user(), server().password());
    }

    MillpondDataSource dataSource(int readConnections) {
        return dataSource(url(server().port()), readConnections);
    }

    MillpondDataSource dataSource(String url, int readConnections) {
        var db = new MillpondDataSource();
        db.setJdbcUrl(url);
        db.setUsername(server().user());
        db.setPassword(server().password());
        db.setMaximumPoolSize(1);
        db.setReadConnections(readConnections);
        return db;
    }

    /** A query that sleeps for its parameter, in seconds, and that {@link #running} finds by its tag. */
    String sleep(String tag) {
        return "SELECT 7 AS " + tag + (this == POSTGRESQL ? ", pg_sleep(?)" : ", SLEEP(?)");
    }

    long running(String tag) {
        return server().queryLong(
                        this == POSTGRESQL
                                ? "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%"
                                        + tag + "%'"
                                : "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'"
                                        + " AND info LIKE '%" + tag + "%'");
    }

    String sessionId() {
        return this == POSTGRESQL ? "SELECT pg_backend_pid()" : "SELECT CONNECTION_ID()";
    }

    static int sum(MillpondDataSource db, int a, int b) throws SQLException {
        return db.readOne("SELECT ? + ?", row -> row.getInt(1), a, b).orElseThrow();
    }

    /** Runs a task on a new virtual thread. Cancelling the future interrupts it. */
    static <T> Future<T> start(Callable<T> task) {
        var future = new FutureTask<>(task);
        Thread.startVirtualThread(future);
        return future;
    }

    interface Caller {
        void run(int number) throws Exception;
    }

    /** Runs callers at once, and fails if any does. */
    static void together(int callers, Caller caller) throws Exception {
        List<Future<?>> futures = new ArrayList<>();
        for (int i = 0; i < callers; i++) {
            int number = i;
            futures.add(start(() -> {
                caller.run(number);
                return null;
            }));
        }
        for (Future<?> future : futures) {
            future.get();
        }
    }
}
