package dev.millpond.jdbc;

import dev.millpond.jdbc.Playground.Driver;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Makes random calls on a connection for {@link DifferentialTest}, and writes down how each of them ended. */
abstract class Player {
    interface Factory {
        Player create(Playground ground, Connection connection, Random random);
    }

    interface Question {
        Object ask() throws Exception;
    }

    final List<String> trace = new ArrayList<>();
    final Playground ground;
    final Driver driver;
    final Connection c;
    final Random random;

    Player(Playground ground, Connection connection, Random random) {
        this.ground = ground;
        this.driver = ground.driver;
        this.c = connection;
        this.random = random;
    }

    abstract void step();

    final Player steps(int count) {
        for (int i = 0; i < count; i++) {
            step();
        }
        return this;
    }

    /** Begins or ends a transaction, or tries to. */
    final void boundary() {
        boolean flag = random.nextBoolean();
        int choice = random.nextInt(6);
        if (choice > 2
                && ground.way == Way.AWS_WRAPPER
                && answer(c::getAutoCommit).equals("true")) {
            // The wrapper takes the refusal of MySQL's driver for a lost server, and fails over.
            return;
        }
        switch (choice) {
            case 0, 1, 2 -> call("setAutoCommit " + flag, () -> c.setAutoCommit(flag));
            case 3, 4 -> call("commit", c::commit);
            default -> call("rollback", c::rollback);
        }
    }

    final void call(String name, Caller.Work call) {
        ask(name, () -> {
            call.run();
            return "ok";
        });
    }

    final void ask(String name, Question question) {
        trace.add(name + ": " + answer(question));
    }

    static String answer(Question question) {
        try {
            return String.valueOf(question.ask());
        } catch (SQLException e) {
            return "error " + e.getSQLState() + " " + e.getErrorCode();
        } catch (Exception e) {
            return "threw " + e.getClass().getName();
        }
    }

    @SafeVarargs
    final <T> T oneOf(T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    /** Reads and closes a result. */
    static List<String> rows(ResultSet rows) throws SQLException {
        try (rows) {
            var all = new ArrayList<String>();
            while (rows.next()) {
                for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                    all.add(rows.getString(column));
                }
            }
            return all;
        }
    }

    /** Some drivers need a query of their own for the last two facts. */
    static List<String> describe(ResultSetMetaData columns) throws SQLException {
        var all = new ArrayList<String>();
        for (int i = 1; columns != null && i <= columns.getColumnCount(); i++) {
            all.add(columns.getColumnLabel(i) + " " + columns.getColumnTypeName(i) + " " + columns.getColumnType(i)
                    + " " + columns.getPrecision(i) + " " + columns.getTableName(i) + " " + columns.isNullable(i));
        }
        return all;
    }
}
