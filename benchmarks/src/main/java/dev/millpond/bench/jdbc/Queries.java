package dev.millpond.bench.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import javax.sql.DataSource;

/** The SQL that several benchmarks share. */
final class Queries {
    static final String SUM = "SELECT ? + ?";

    private Queries() {}

    /** Borrows a connection for one {@link #sum(Connection, String, int)}. */
    static void sum(DataSource pool, int caller) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            sum(connection, SUM, caller);
        }
    }

    /** Has the server add one to the caller's number, so that an answer meant for another caller is an error. */
    static void sum(Connection connection, String sql, int caller) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, caller);
            statement.setInt(2, 1);
            try (ResultSet rows = statement.executeQuery()) {
                rows.next();
                expect(caller + 1L, rows.getInt(1));
            }
        }
    }

    static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    static void expect(long expected, long actual) {
        if (actual != expected) {
            throw new IllegalStateException("Expected " + expected + " but got " + actual);
        }
    }
}
