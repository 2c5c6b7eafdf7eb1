package dev.millpond.jdbc;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.util.List;
import java.util.Random;

/** Mostly the plain reads that pipelining can batch, among the writes, errors and settings that they must reflect. */
final class ReadsPlayer extends Player {
    private static final String FROM = "SELECT id, n FROM played WHERE id >= ? ORDER BY id";

    private int nextId;

    ReadsPlayer(Playground ground, Connection connection, Random random) {
        super(ground, connection, random);
    }

    @Override
    void step() {
        int id = 500 + random.nextInt(4);
        switch (random.nextInt(24)) {
            case 0, 1, 2 -> boundary();
            case 3 -> call("update", () -> Db.execute(c, "UPDATE played SET n = n + 1"));
            case 4 -> call("insert", () -> Db.execute(c, "INSERT INTO played VALUES (" + (600 + nextId++) + ", 1)"));
            case 5 -> setting();
            // For most ids the subquery has several rows, which is an error that aborts PostgreSQL's transaction.
            case 6 -> read("SELECT (SELECT n FROM played WHERE id > ?)", id);
            case 7, 8, 9 ->
                read(
                        "SELECT CAST(? AS CHAR(30)) FROM played WHERE id = 501",
                        oneOf(
                                "it's \\ ?; -- é",
                                7L,
                                2.5,
                                true,
                                new BigDecimal("1.50"),
                                LocalDate.of(2020, 2, 3),
                                null));
            case 10, 11 ->
                ask("plain query", () -> {
                    try (Statement query = c.createStatement()) {
                        return all(query, query.executeQuery("SELECT COUNT(*), SUM(n) FROM played"));
                    }
                });
            default -> read(FROM, id);
        }
    }

    private void setting() {
        switch (random.nextInt(4)) {
            case 0 -> {
                int level = oneOf(Connection.TRANSACTION_READ_COMMITTED, Connection.TRANSACTION_REPEATABLE_READ);
                call("setIsolation " + level, () -> c.setTransactionIsolation(level));
            }
            case 1 -> {
                String name = oneOf(ground.home, ground.other);
                call("move to " + name, () -> {
                    c.setCatalog(name);
                    c.setSchema(name);
                });
            }
            case 2 -> call("savepoint", () -> c.rollback(c.setSavepoint()));
            default -> {
                // The AWS wrapper takes a refused write for a demoted server, and fails over.
                boolean readOnly = random.nextBoolean() && ground.way != Way.AWS_WRAPPER;
                call("setReadOnly " + readOnly, () -> c.setReadOnly(readOnly));
            }
        }
    }

    private void read(String sql, Object parameter) {
        int maxRows = oneOf(0, 0, 0, 0, 0, 1);
        int timeout = oneOf(0, 0, 100);
        boolean byExecute = random.nextInt(4) == 0;
        ask("%s with %s, at most %d rows, timeout %d".formatted(sql, parameter, maxRows, timeout), () -> {
            try (PreparedStatement query = c.prepareStatement(sql)) {
                // Always, since MySQL's driver keeps the limit in the statements that it caches.
                query.setMaxRows(maxRows);
                query.setQueryTimeout(timeout);
                query.setObject(1, parameter);
                return all(query, byExecute && query.execute() ? query.getResultSet() : query.executeQuery());
            }
        });
    }

    private static List<Object> all(Statement query, ResultSet result) throws SQLException {
        return List.of(
                result.getMetaData().getColumnTypeName(1),
                rows(result),
                query.getWarnings() == null,
                query.getMoreResults(),
                query.getUpdateCount());
    }
}
