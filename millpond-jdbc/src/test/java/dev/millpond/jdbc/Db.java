package dev.millpond.jdbc;

import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** The databases and drivers that the tests run on. */
enum Db {
    POSTGRESQL,
    MARIADB,
    /** MariaDB's server through MySQL's driver. */
    MYSQL,
    H2,
    SQLITE;

    private static Path sqliteFile;

    boolean isServer() {
        return this != H2 && this != SQLITE;
    }

    SqlServer server() {
        return switch (this) {
            case POSTGRESQL -> PostgresServer.shared();
            case MARIADB, MYSQL -> MariaDbServer.shared();
            default -> throw new IllegalStateException(this + " is embedded.");
        };
    }

    String url() {
        return switch (this) {
            case POSTGRESQL, MARIADB -> server().url();
            case MYSQL -> MariaDbServer.shared().mysqlUrl();
            case H2 -> "jdbc:h2:mem:tests;DB_CLOSE_DELAY=-1";
            case SQLITE -> "jdbc:sqlite:" + sqliteFile() + "?synchronous=OFF";
        };
    }

    /** A pool that has not started, with default settings apart from its size. */
    MillpondDataSource pool(int size) {
        var pool = new MillpondDataSource();
        pool.setJdbcUrl(url());
        pool.setMaximumPoolSize(size);
        if (isServer()) {
            pool.setUsername(server().user());
            pool.setPassword(server().password());
        }
        return pool;
    }

    /** A connection with no pool. */
    Connection connect() throws SQLException {
        return isServer()
                ? DriverManager.getConnection(url(), server().user(), server().password())
                : DriverManager.getConnection(url());
    }

    static void runBatch(Connection connection, String... texts) throws SQLException {
        try (Statement batch = connection.createStatement()) {
            for (String text : texts) {
                batch.addBatch(text);
            }
            batch.executeBatch();
        }
    }

    static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    /** The first column of the first row, or null. */
    static String query(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(sql)) {
            return row.next() ? row.getString(1) : null;
        }
    }

    private static synchronized Path sqliteFile() {
        try {
            if (sqliteFile == null) {
                sqliteFile = Files.createTempFile("millpond", ".db");
                sqliteFile.toFile().deleteOnExit();
            }
            return sqliteFile;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
