package dev.millpond.cli;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.pool.Pool;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A database behind a {@link MillpondDataSource}. */
final class JdbcBackend implements Backend {
    private static final String SUM = "SELECT ? + ?";
    private static final int LOGIN_SECONDS = 10;
    private static final Pattern MARIADB_VERSION = Pattern.compile("(\\d+\\.\\d+)\\.\\d+(-\\d+)?-MariaDB");

    private final Workload workload;
    private final Connection monitor;
    private final Database database;
    private final String name;
    private final String sql;
    private final MillpondDataSource pool = new MillpondDataSource();
    private final List<Pool<?>> engines = new ArrayList<>();

    /** Logs in once outside the pool: that fails at once where a pool would retry, and later watches the limits. */
    JdbcBackend(Workload workload, @Nullable String password, boolean pipelining) throws SQLException {
        this.workload = workload;
        this.monitor = logIn(workload.url, workload.user, password);
        this.database = Database.named(monitor.getMetaData().getDatabaseProductName());
        this.name = nameOf(monitor.getMetaData());
        this.sql = Objects.requireNonNullElse(workload.query, SUM);
        pool.setJdbcUrl(workload.url);
        pool.setUsername(workload.user);
        pool.setPassword(password);
        pool.setMaximumPoolSize(1);
        pool.setPipelining(pipelining);
        pool.setConnectionTimeout(LOGIN_SECONDS * 1000L);
        pool.forEachPool(engines::add);
    }

    /** MySQL's driver takes MariaDB 10 for MySQL 5.5. */
    private static String nameOf(DatabaseMetaData about) throws SQLException {
        Matcher mariaDb = MARIADB_VERSION.matcher(about.getDatabaseProductVersion());
        return mariaDb.find()
                ? "MariaDB " + mariaDb.group(1)
                : about.getDatabaseProductName() + " " + about.getDatabaseMajorVersion() + "."
                        + about.getDatabaseMinorVersion();
    }

    private static Connection logIn(String url, @Nullable String user, @Nullable String password) {
        var login = new Properties();
        if (user != null) {
            login.setProperty("user", user);
        }
        if (password != null) {
            login.setProperty("password", password);
        }
        Optional<DatabaseFile> file = DatabaseFile.in(url);
        file.ifPresent(named -> named.forbidCreation(login));
        try {
            DriverManager.getDriver(url);
        } catch (SQLException e) {
            throw new Failure("No driver accepts this URL. It should look like jdbc:postgresql://host:5432/database,"
                    + " jdbc:mariadb://..., jdbc:mysql://..., jdbc:h2:... or jdbc:sqlite:...");
        }
        try {
            DriverManager.setLoginTimeout(LOGIN_SECONDS);
            return DriverManager.getConnection(url, login);
        } catch (SQLException | RuntimeException e) {
            if (file.isPresent()
                    && e instanceof SQLException refusal
                    && file.get().isMissing(refusal)) {
                throw new Failure("The database " + file.get().path() + " does not exist. Check the path in --url.");
            }
            throw Failure.cannotConnect(e);
        }
    }

    @Override
    public void start(int size) throws SQLException {
        workload.require(
                !pool.isPipelining() || !database.embedded(),
                "Pipelining needs the --url of a PostgreSQL, MariaDB or MySQL server");
        requireRoomFor(size);
        if (guarded()) {
            database.forbidWrites(pool, sql);
        }
        try {
            pool.getConnection().close(); // Or a slow login would be taken for a slow query.
        } catch (SQLException e) {
            throw Failure.cannotConnect(e);
        }
    }

    @Override
    public void trial() {
        try (var connection = new Held(pool.getConnection())) {
            if (workload.query != null) {
                workload.requireParameters(database.placeholders(connection.connection, monitor, sql));
            }
            connection.query(0);
        } catch (SQLException e) {
            throw new Failure(
                    guarded() && database.refusedAsWrite(e) ? "The query needs --allow-writes" : "The query failed", e);
        }
        pool.setConnectionTimeout(LONGEST_WAIT.toMillis());
    }

    private boolean guarded() {
        return workload.query != null && !workload.allowWrites;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String query() {
        return sql;
    }

    @Override
    public Optional<Capacity> capacity() throws SQLException {
        return database.capacity(monitor);
    }

    @Override
    public Pool<?> engine() {
        return engines.getFirst();
    }

    @Override
    public int openConnections() {
        return engines.isEmpty() ? 0 : Backend.super.openConnections();
    }

    @Override
    public void resize(int size) {
        pool.setMaximumPoolSize(size);
    }

    @Override
    public int pipelinedConnections() {
        return pool.isPipelining() ? pool.getReadConnections() : 0;
    }

    @Override
    public Borrowed borrow() throws SQLException {
        return new Held(pool.getConnection());
    }

    @Override
    public void close() throws SQLException {
        try (monitor) {
            pool.close(Duration.ZERO);
        }
    }

    private final class Held implements Borrowed {
        private final Connection connection;

        Held(Connection connection) {
            this.connection = connection;
        }

        @Override
        public void query(int number) throws SQLException {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                if (workload.query == null) {
                    checkSum(statement, number);
                } else {
                    runOwn(statement);
                }
            }
        }

        private static void checkSum(PreparedStatement statement, int number) throws SQLException {
            statement.setInt(1, number);
            statement.setInt(2, number + 1);
            try (ResultSet row = statement.executeQuery()) {
                if (!row.next() || row.getInt(1) != 2 * number + 1) {
                    throw new SQLException("Coroutine " + number + " got a wrong sum");
                }
            }
        }

        private void runOwn(PreparedStatement statement) throws SQLException {
            for (int i = 0; i < workload.parameters.size(); i++) {
                statement.setObject(i + 1, workload.parameters.get(i).next());
            }
            boolean asQuery = guarded() && database == Database.H2;
            try (ResultSet rows =
                    asQuery ? statement.executeQuery() : statement.execute() ? statement.getResultSet() : null) {
                while (rows != null && rows.next()) {}
            }
        }

        @Override
        public OptionalLong sessionId() throws SQLException {
            return database.sessionId(connection);
        }

        @Override
        @SuppressWarnings("ThreadPriorityCheck")
        public void close() throws SQLException {
            if (database.embedded()) {
                Thread.yield(); // With no I/O to wait for, nothing else would give the other coroutines a turn.
            }
            connection.close();
        }
    }
}
