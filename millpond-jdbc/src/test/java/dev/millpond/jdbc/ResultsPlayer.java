package dev.millpond.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A statement and its results through their lives: several results, {@code closeOnCompletion}, cursors, scrolling and
 * updates. A closed object is only asked whether it is closed, since drivers differ in what else it still answers.
 */
final class ResultsPlayer extends Player {
    private static final String ALL = "SELECT id, n FROM played ORDER BY id";

    private final List<ResultSet> results = new ArrayList<>();
    private Statement statement;
    private boolean updatable;
    private boolean completes;
    private boolean timeoutsSet;
    private int nextId;

    ResultsPlayer(Playground ground, Connection connection, Random random) {
        super(ground, connection, random);
    }

    @Override
    void step() {
        int choice = random.nextInt(20);
        if (statement == null || choice == 0 || !isOpen("statement", statement::isClosed)) {
            create();
        } else if (choice == 1) {
            boundary();
        } else if (choice < 4) {
            execute();
        } else if (choice < 10 || results.isEmpty()) {
            onStatement();
        } else {
            int index = Math.max(0, results.size() - oneOf(1, 1, 1, 2));
            ResultSet result = results.get(index);
            if (!isOpen("result " + index, result::isClosed)) {
                execute();
            } else if (choice < 17) {
                read(result);
            } else {
                change(result);
            }
        }
    }

    private boolean isOpen(String name, Question isClosed) {
        ask(name + " isClosed", isClosed);
        return trace.getLast().endsWith("false");
    }

    private void create() {
        boolean rich = driver != Playground.Driver.SQLITE;
        int type = rich && random.nextBoolean() ? ResultSet.TYPE_SCROLL_INSENSITIVE : ResultSet.TYPE_FORWARD_ONLY;
        int concurrency = rich && random.nextBoolean() ? ResultSet.CONCUR_UPDATABLE : ResultSet.CONCUR_READ_ONLY;
        updatable = concurrency == ResultSet.CONCUR_UPDATABLE;
        completes = random.nextInt(3) == 0;
        String sql = random.nextBoolean() ? null : sql();
        call("statement for " + sql + ", type " + type + ", concurrency " + concurrency, () -> {
            if (statement != null) {
                statement.close();
            }
            statement = sql == null ? c.createStatement(type, concurrency) : c.prepareStatement(sql, type, concurrency);
        });
        if (completes) {
            call("closeOnCompletion", statement::closeOnCompletion);
        }
        execute();
    }

    private String sql() {
        String several = switch (driver) {
            case POSTGRESQL -> ALL + "; UPDATE played SET n = n + 1; SELECT COUNT(*) FROM played";
            // MariaDB's driver loses its place among the replies if the first of several results is updatable.
            case MARIADB, MYSQL -> updatable ? ALL : "CALL several()";
            default -> ALL;
        };
        // JDBC does not say when a statement that has no result is complete, and drivers differ.
        String update = completes ? ALL : "UPDATE played SET n = n + 2";
        return oneOf(ALL, "SELECT id, n FROM played WHERE id = 502", several, several, update);
    }

    private void execute() {
        String sql = sql();
        // JDBC has this close the earlier results. Some drivers leave them open.
        results.clear();
        if (statement instanceof PreparedStatement prepared) {
            ask("execute", () -> outcome(prepared.execute()));
        } else if (sql.equals(ALL)) {
            ask("executeQuery " + sql, () -> keep(statement.executeQuery(sql)));
        } else {
            ask(sql, () -> outcome(statement.execute(sql)));
        }
    }

    private Object outcome(boolean isResult) throws SQLException {
        if (statement.isClosed()) {
            return "closed";
        }
        return isResult ? keep(statement.getResultSet()) : statement.getUpdateCount();
    }

    private String keep(ResultSet result) {
        if (result == null) {
            return "no result";
        }
        results.add(result);
        return "result " + (results.size() - 1);
    }

    private void onStatement() {
        Statement s = statement;
        int number = random.nextInt(3);
        switch (random.nextInt(11)) {
            case 0, 1, 2 -> ask("getMoreResults", () -> outcome(s.getMoreResults()));
            case 3 -> {
                int what = oneOf(
                        Statement.KEEP_CURRENT_RESULT, Statement.CLOSE_CURRENT_RESULT, Statement.CLOSE_ALL_RESULTS);
                ask(
                        "getMoreResults " + what,
                        () -> outcome(s.getMoreResults(results.isEmpty() ? Statement.CLOSE_CURRENT_RESULT : what)));
            }
            case 4 -> ask("getUpdateCount", s::getUpdateCount);
            case 5 -> ask("getMaxRows", s::getMaxRows);
            case 6 -> call("setFetchSize " + number, () -> s.setFetchSize(number));
            case 7 -> {
                timeoutsSet = true;
                call("setQueryTimeout " + number * 100, () -> s.setQueryTimeout(number * 100));
            }
            case 8 -> call("setMaxRows " + number * 2, () -> s.setMaxRows(number * 2));
            case 9 ->
                ask(
                        "warning",
                        () -> s.getWarnings() == null ? null : s.getWarnings().getSQLState());
            default ->
                ask(
                        "options",
                        () -> List.of(
                                // HSQLDB always says no, and H2 has one timeout for all of a connection's statements.
                                driver == Playground.Driver.HSQLDB || s.isCloseOnCompletion(),
                                driver == Playground.Driver.H2 && timeoutsSet ? 0 : s.getQueryTimeout(),
                                // SQLite's forgets it at each execution.
                                driver == Playground.Driver.SQLITE ? 0 : s.getFetchSize(),
                                s.getResultSetType(),
                                s.getResultSetConcurrency()));
        }
    }

    private void read(ResultSet result) {
        int row = random.nextInt(4);
        switch (random.nextInt(10)) {
            case 0, 1, 2 -> ask("next", () -> result.next() ? current(result) : null);
            case 3 -> ask("absolute " + row, () -> result.absolute(row) ? current(result) : null);
            case 4 -> ask("previous", () -> result.previous() ? current(result) : null);
            case 5 -> ask("columns", () -> describe(result.getMetaData()));
            case 6 -> ask("kind", () -> result.getType() + " " + result.getConcurrency());
            case 7 -> ask("read to the end and close", () -> rows(result));
            default -> call("close the result", result::close);
        }
    }

    private static String current(ResultSet result) throws SQLException {
        return "row " + result.getRow() + " has " + result.getObject(1) + " " + result.wasNull();
    }

    private void change(ResultSet result) {
        int number = random.nextInt(50);
        int id = nextId++;
        switch (random.nextInt(4)) {
            case 0, 1 ->
                ask("next and updateRow", () -> {
                    if (!result.next()) {
                        return null;
                    }
                    result.updateInt(2, number);
                    result.updateRow();
                    return result.getInt(2);
                });
            case 2 ->
                call("insertRow", () -> {
                    result.moveToInsertRow();
                    result.updateInt(1, id);
                    result.updateInt(2, number);
                    result.insertRow();
                    result.moveToCurrentRow();
                });
            default ->
                call("next and deleteRow", () -> {
                    if (result.next()) {
                        result.deleteRow();
                    }
                });
        }
    }
}
