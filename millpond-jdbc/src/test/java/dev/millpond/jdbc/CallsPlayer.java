package dev.millpond.jdbc;

import java.sql.Array;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.SQLXML;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** What a caller fetches some time after a statement has run: out parameters, keys, counts, warnings, arrays and XML. */
final class CallsPlayer extends Player {
    private CallableStatement call;
    private boolean called;
    private PreparedStatement insert;
    private boolean keysFetched = true;
    private Statement warns;
    private Array array;
    private SQLXML xml;
    private int n;

    CallsPlayer(Playground ground, Connection connection, Random random) {
        super(ground, connection, random);
    }

    @Override
    void step() {
        switch (random.nextInt(16)) {
            case 0, 1 -> boundary();
            case 2, 3 -> ask("read", () -> Db.query(c, "SELECT SUM(n) FROM played"));
            case 4, 5, 6, 7, 8 -> procedure();
            case 9, 10, 11 -> keys();
            case 12, 13 -> warnings();
            default -> values();
        }
    }

    private void procedure() {
        int number = random.nextInt(9);
        int choice = random.nextInt(8);
        if (call == null || choice == 0) {
            called = false;
            call("prepareCall " + number, () -> {
                call = c.prepareCall(driver.isMySqlFamily() ? "{call doubled(?, ?)}" : "CALL doubled(?, ?)");
                call.setInt(1, number);
                call.setInt(2, 1);
                call.registerOutParameter(2, Types.INTEGER);
            });
        } else if (choice == 1) {
            call("bind " + number, () -> call.setInt(1, number));
        } else if (choice < 4 || !called) {
            called = true;
            if (number < 5) {
                ask("execute", call::execute);
            } else {
                ask("executeUpdate", call::executeUpdate);
            }
        } else if (choice == 4) {
            ask("getMoreResults", () -> call.getMoreResults() + " " + call.getUpdateCount());
        } else {
            ask("out parameter", () -> (number < 5 ? call.getInt(2) : call.getObject(2)) + " " + call.wasNull());
        }
    }

    private void keys() {
        if (insert == null) {
            call(
                    "prepare",
                    () -> insert =
                            c.prepareStatement("INSERT INTO keyed (n) VALUES (?)", Statement.RETURN_GENERATED_KEYS));
        } else if (keysFetched || random.nextInt(4) == 0) {
            keysFetched = false;
            ask("insert", () -> {
                insert.setInt(1, ++n);
                return insert.execute();
            });
        } else if (random.nextBoolean()) {
            ask(
                    "getUpdateCount",
                    () -> insert.getUpdateCount() + " " + (random.nextBoolean() && insert.getMoreResults()));
        } else {
            keysFetched = true;
            ask("keys", () -> rows(insert.getGeneratedKeys()).isEmpty());
        }
    }

    private void warnings() {
        if (warns == null || random.nextBoolean()) {
            String sql = driver.isMySqlFamily()
                    ? "UPDATE IGNORE played SET id = 501 WHERE id = 502"
                    : "DROP TABLE IF EXISTS missing";
            ask("warn", () -> {
                warns = c.createStatement();
                warns.execute(sql);
                return states(warns.getWarnings());
            });
        } else if (!driver.isMySqlFamily()) {
            // The others' drivers ask the session, whatever it has run since.
            ask("warnings", () -> states(warns.getWarnings()));
        }
    }

    private static List<String> states(SQLWarning first) {
        var states = new ArrayList<String>();
        for (SQLWarning warning = first; warning != null; warning = warning.getNextWarning()) {
            states.add(warning.getSQLState());
        }
        return states;
    }

    private void values() {
        if (driver.isMySqlFamily()) {
            return;
        }
        int choice = random.nextInt(8);
        if (array == null || choice == 0) {
            call("take an array and XML", () -> {
                try (Statement query = c.createStatement();
                        ResultSet row =
                                query.executeQuery("SELECT array_agg(id ORDER BY id), '<a/>'::xml FROM played")) {
                    row.next();
                    array = row.getArray(1);
                    xml = row.getSQLXML(2);
                }
            });
        } else if (choice == 1) {
            call("createArrayOf", () -> array = c.createArrayOf("int4", new Integer[] {501, null}));
        } else if (choice == 2) {
            ask("elements", () -> array.getBaseTypeName() + Arrays.toString((Object[]) array.getArray()));
        } else if (choice == 3) {
            ask("elements as rows", () -> rows(array.getResultSet()));
        } else if (choice == 4) {
            ask("XML", xml::getString);
        } else {
            ask("bind the array", this::matches);
        }
    }

    private List<String> matches() throws SQLException {
        try (PreparedStatement query = c.prepareStatement("SELECT n FROM played WHERE id = ANY(?) ORDER BY id")) {
            query.setArray(1, array);
            return rows(query.executeQuery());
        }
    }
}
