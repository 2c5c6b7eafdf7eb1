package dev.millpond.jdbc;

import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;

/**
 * A user of one test's own, with a schema that holds the table {@code item (id, n)}. Killing and counting sessions
 * reach only that user's, so tests can share a server at the same time.
 */
final class Sandbox implements AutoCloseable {
    private static final AtomicInteger COUNT = new AtomicInteger();

    final Db db;
    final SqlServer server;
    /** Of the user, and of the schema or database. */
    final String name;

    final String password = "s3cret-of-the-sandbox";

    private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();
    private Connection admin;

    Sandbox(Db db) throws SQLException {
        this(db, db.server());
    }

    Sandbox(Db db, SqlServer server) throws SQLException {
        this(db, server, newName());
    }

    private Sandbox(Db db, SqlServer server, String name) throws SQLException {
        this.db = db;
        this.server = server;
        this.name = name;
        if (db == Db.POSTGRESQL) {
            admin(
                    "CREATE ROLE $box LOGIN PASSWORD '" + password + "'",
                    "CREATE SCHEMA $box AUTHORIZATION $box CREATE TABLE item (id serial PRIMARY KEY, n int)");
        } else {
            admin(
                    "CREATE DATABASE $box",
                    "CREATE USER $box IDENTIFIED BY '" + password + "'",
                    "GRANT ALL ON `$box\\_%`.* TO $box",
                    "GRANT ALL ON $box.* TO $box",
                    "CREATE TABLE $box.item (id int AUTO_INCREMENT PRIMARY KEY, n int)");
        }
    }

    /** On a new server, which the test may stop and reconfigure. */
    static Sandbox withOwnServer(Db db, String... settings) throws SQLException {
        SqlServer server = db == Db.POSTGRESQL ? PostgresServer.start(settings) : MariaDbServer.start(settings);
        var box = new Sandbox(db, server, newName());
        box.own(server);
        return box;
    }

    /** The same user and table on another server. */
    Sandbox twinOn(SqlServer other) throws SQLException {
        return new Sandbox(db, other, name);
    }

    private static String newName() {
        return "box" + COUNT.incrementAndGet();
    }

    /** Closes it with the sandbox, the last first. */
    <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    /** Without TLS, MySQL takes these drivers on its socket file only once it has seen the user log in over TCP. */
    void cacheLogin() throws SQLException {
        if (pick(false, false, true)) {
            DriverManager.getConnection(url(), name, password).close();
            eventually(() -> sessions().isEmpty());
        }
    }

    FaultRelay relay() {
        return own(FaultRelay.to(server));
    }

    String url() {
        return url(server.port());
    }

    String url(int port) {
        return inSandbox(db == Db.MYSQL ? ((MariaDbServer) server).mysqlUrl(port) : server.url(port));
    }

    String tlsUrl(int port) {
        return inSandbox(db == Db.MYSQL ? ((MariaDbServer) server).mysqlTlsUrl(port) : server.tlsUrl(port));
    }

    private String inSandbox(String url) {
        return pick(url, url.replace("/" + SqlServer.DATABASE + "?", "/" + name + "?"));
    }

    MillpondDataSource pool(int size) throws SQLException {
        return pool(size, Route.TCP);
    }

    MillpondDataSource pool(int size, Route route) throws SQLException {
        return pool(size, route, server.port());
    }

    MillpondDataSource pool(int size, FaultRelay relay) throws SQLException {
        return pool(size, Route.TCP, relay.port());
    }

    /** A pool that has not started, with default settings apart from its size. */
    MillpondDataSource pool(int size, Route route, int port) throws SQLException {
        var pool = new MillpondDataSource();
        own(() -> pool.close(Duration.ZERO));
        route.lead(pool, this, port);
        pool.setUsername(name);
        pool.setPassword(password);
        pool.setMaximumPoolSize(size);
        return pool;
    }

    <T> T pick(T postgres, T mariaDb) {
        return db == Db.POSTGRESQL ? postgres : mariaDb;
    }

    <T> T pick(T postgres, T mariaDb, T mySql) {
        return pick(postgres, MariaDbServer.isMySql() ? mySql : mariaDb);
    }

    String isolationQuery() {
        return pick("SHOW transaction_isolation", "SELECT @@tx_isolation", "SELECT @@transaction_isolation");
    }

    /** A query that takes a minute. */
    String slowQuery() {
        return pick("SELECT pg_sleep(60)", "SELECT SLEEP(60)");
    }

    long sessionId(Connection connection) throws SQLException {
        return server.sessionId(connection);
    }

    /** Creates a second schema or database with an {@code item} table of another shape, and returns its name. */
    String otherSchema() throws SQLException {
        admin(pick("CREATE SCHEMA $box_other AUTHORIZATION $box", "CREATE DATABASE $box_other"));
        admin("CREATE TABLE $box_other.item (label text)", "GRANT ALL ON $box_other.item TO $box");
        return name + "_other";
    }

    String currentSchema(Connection connection) throws SQLException {
        return Db.query(connection, pick("SELECT current_schema", "SELECT DATABASE()"));
    }

    void setSchema(Connection connection, String schema) throws SQLException {
        if (db == Db.POSTGRESQL) {
            connection.setSchema(schema);
        } else {
            connection.setCatalog(schema);
        }
    }

    /** Runs statements as the administrator, with {@code $box} standing for the name. */
    void admin(String... statements) throws SQLException {
        for (String sql : statements) {
            numbers(sql);
        }
    }

    /** The committed values of {@code item.n}, in order. */
    List<Long> items() throws SQLException {
        return numbers("SELECT n FROM $box.item ORDER BY n");
    }

    List<Long> sessions() throws SQLException {
        return numbers(sessionsQuery());
    }

    int slowQueries() throws SQLException {
        return numbers(sessionsQuery() + pick(" AND wait_event = 'PgSleep'", " AND state = 'User sleep'"))
                .size();
    }

    private String sessionsQuery() {
        return pick(
                "SELECT pid FROM pg_stat_activity WHERE usename = '$box'",
                "SELECT id FROM information_schema.processlist WHERE user = '$box'");
    }

    /** Ends the user's present sessions, and waits until they are gone. */
    void killSessions() throws SQLException {
        List<Long> ids = sessions();
        for (long id : ids) {
            kill(id);
        }
        eventually(() -> Collections.disjoint(ids, sessions()));
    }

    void kill(long session) throws SQLException {
        try {
            admin(pick("SELECT count(pg_terminate_backend(" + session + "))", "KILL " + session));
        } catch (SQLException e) {
            // MySQL may still list a session that is ending, though KILL no longer knows it.
            if (e.getErrorCode() != 1094 && sessions().contains(session)) {
                throw e;
            }
        }
    }

    /** Makes the whole server refuse this user's writes, as a demoted primary does. Needs a server of one's own. */
    void setServerReadOnly(boolean readOnly) throws SQLException {
        String value = readOnly ? "on" : "off";
        if (db == Db.POSTGRESQL) {
            admin("ALTER SYSTEM SET default_transaction_read_only = " + value, "SELECT count(pg_reload_conf())");
            eventually(() -> server.queryLong("SELECT current_setting('default_transaction_read_only')::bool::int")
                    == (readOnly ? 1 : 0));
        } else {
            admin("SET GLOBAL read_only = " + value);
        }
    }

    /** The first column of the administrator's query. */
    synchronized List<Long> numbers(String sql) throws SQLException {
        if (admin == null || !admin.isValid(10)) {
            admin = server.connectAsAdmin();
        }
        var numbers = new ArrayList<Long>();
        try (Statement statement = admin.createStatement()) {
            if (statement.execute(sql.replace("$box", name))) {
                for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                    numbers.add(rows.getLong(1));
                }
            }
        }
        return numbers;
    }

    /** Borrows, runs one statement and gives back. */
    static void execute(DataSource pool, String sql) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            Db.execute(connection, sql);
        }
    }

    static String query(DataSource pool, String sql) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            return Db.query(connection, sql);
        }
    }

    static Class<? extends Connection> driversConnection(Db db) {
        return switch (db) {
            case POSTGRESQL -> org.postgresql.jdbc.PgConnection.class;
            case MARIADB -> org.mariadb.jdbc.Connection.class;
            default -> com.mysql.cj.jdbc.JdbcConnection.class;
        };
    }

    static String insert(int n) {
        return "INSERT INTO item (n) VALUES (" + n + ")";
    }

    static void eventually(Callable<Boolean> condition) {
        within(Duration.ofSeconds(30), condition);
    }

    static void within(Duration limit, Callable<Boolean> condition) {
        await().dontCatchUncaughtExceptions()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(10))
                .atMost(limit)
                .until(condition);
    }

    @Override
    public void close() throws SQLException {
        try {
            for (AutoCloseable resource : owned) {
                resource.close();
            }
        } catch (Exception e) {
            throw new SQLException(e);
        } finally {
            if (server.isRunning()) {
                killSessions();
            }
            admin.close();
        }
    }
}
