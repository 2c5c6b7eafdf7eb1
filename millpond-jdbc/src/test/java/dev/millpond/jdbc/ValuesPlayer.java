package dev.millpond.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.Reader;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.FutureTask;
import javax.sql.rowset.serial.SerialClob;

/** Generated keys, LOBs and their streams, metadata, and two threads on one connection, in and out of transactions. */
final class ValuesPlayer extends Player {
    private static final String TEXT = "abcdefghijklmnopqrstuvwxyz";

    /** The last value that was put into {@code keyed.n} or {@code lobs.n}. */
    private int n;

    ValuesPlayer(Playground ground, Connection connection, Random random) {
        super(ground, connection, random);
    }

    @Override
    void step() {
        switch (random.nextInt(12)) {
            case 0, 1, 2 -> boundary();
            case 3, 4 -> preparedKeys();
            case 5, 6 -> plainKeys();
            case 7, 8 -> lobs();
            case 9, 10 -> metadata();
            default -> twoThreads();
        }
    }

    private void preparedKeys() {
        String asked = oneOf("by flag", "by name");
        String how = oneOf("executeUpdate", "execute", "executeBatch", "executeLargeBatch", "failing executeBatch");
        String sql = "INSERT INTO keyed (n) VALUES (?)";
        call("prepared keys " + asked + ", " + how, () -> {
            try (PreparedStatement insert = asked.equals("by flag")
                    ? c.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)
                    : c.prepareStatement(sql, new String[] {folded("id")})) {
                insert.setInt(1, ++n);
                for (int i = 0; how.endsWith("Batch") && i < 3; i++) {
                    insert.setInt(1, how.startsWith("failing") && i == 2 ? n : ++n);
                    insert.addBatch();
                }
                ask("prepared " + how, () -> switch (how) {
                    case "executeUpdate" -> insert.executeUpdate();
                    case "execute" -> insert.execute();
                    default -> batch(insert, how);
                });
                keysOf(insert, how);
            }
        });
    }

    private void plainKeys() {
        String how = oneOf("executeUpdate", "execute", "executeBatch", "executeLargeBatch");
        String sql = "INSERT INTO keyed (n) VALUES (%d), (%d)".formatted(n + 1, n + 2);
        n += 2;
        call("plain keys, " + how, () -> {
            try (Statement insert = c.createStatement()) {
                ask("plain " + how, () -> switch (how) {
                    case "executeUpdate" -> insert.executeUpdate(sql, Statement.RETURN_GENERATED_KEYS);
                    case "execute" -> insert.execute(sql, Statement.RETURN_GENERATED_KEYS);
                    default -> {
                        insert.addBatch(sql);
                        insert.addBatch("INSERT INTO keyed (n) VALUES (" + ++n + ")");
                        yield batch(insert, how);
                    }
                });
                // HSQLDB's empty result for these is one for the whole JVM, and fails once anyone has closed it.
                if (driver != Playground.Driver.HSQLDB || !how.endsWith("Batch")) {
                    keysOf(insert, how);
                }
            }
        });
    }

    private static String batch(Statement insert, String how) throws SQLException {
        return how.contains("Large")
                ? Arrays.toString(insert.executeLargeBatch())
                : Arrays.toString(insert.executeBatch());
    }

    /** Keys differ from one sequence to the next, so each is told by the row that it leads to. */
    private void keysOf(Statement insert, String how) {
        boolean inserted = !trace.getLast().contains(": error");
        ask("getGeneratedKeys after " + how, () -> {
            var keys = new ArrayList<Long>();
            try (ResultSet rows = insert.getGeneratedKeys()) {
                while (rows.next()) {
                    keys.add(rows.getLong(1));
                }
            }
            var found = new ArrayList<String>();
            for (long key : keys) {
                found.add(Db.query(c, "SELECT n FROM keyed WHERE id = " + key));
            }
            return found;
        });
        if (inserted && driver.hasServer() && random.nextBoolean()) {
            String last = driver.isMySqlFamily() ? "LAST_INSERT_ID()" : "lastval()";
            ask(last + " after " + how, () -> Db.query(c, "SELECT n FROM keyed WHERE id = (SELECT " + last + ")"));
        }
    }

    private void lobs() {
        if (driver == Playground.Driver.POSTGRESQL) {
            // Its large objects exist only inside a transaction.
            call("setAutoCommit false", () -> c.setAutoCommit(false));
        }
        int row = ++n;
        byte[] bytes = TEXT.getBytes(UTF_8);
        String how = driver == Playground.Driver.POSTGRESQL ? "streams" : oneOf("streams", "createBlob", "values");
        call("write LOBs as " + how, () -> {
            try (PreparedStatement insert = c.prepareStatement("INSERT INTO lobs VALUES (" + row + ", ?, ?)")) {
                if (how.equals("values") || driver == Playground.Driver.SQLITE) {
                    insert.setBytes(1, bytes);
                    insert.setString(2, TEXT);
                } else if (how.equals("createBlob")) {
                    Blob blob = c.createBlob();
                    try (var out = blob.setBinaryStream(1)) {
                        out.write(bytes);
                    }
                    Clob clob = c.createClob();
                    clob.setString(1, TEXT);
                    insert.setBlob(1, blob);
                    insert.setClob(2, clob);
                } else {
                    insert.setBlob(1, new ByteArrayInputStream(bytes), bytes.length);
                    insert.setClob(2, new SerialClob(TEXT.toCharArray()));
                }
                insert.executeUpdate();
            }
        });
        call("read LOBs", () -> {
            try (Statement query = c.createStatement();
                    ResultSet rows = query.executeQuery("SELECT b, c FROM lobs WHERE n = " + row)) {
                rows.next();
                readLobs(rows);
            }
        });
    }

    private void readLobs(ResultSet row) {
        switch (random.nextInt(5)) {
            case 0 -> ask("Blob's stream", () -> walk(row.getBlob(1).getBinaryStream()));
            case 1 -> ask("part of a Blob's stream", () -> walk(row.getBlob(1).getBinaryStream(3, 12)));
            case 2 -> ask("Clob's reader", () -> walk(row.getClob(2).getCharacterStream()));
            case 3 -> ask("Clob's ASCII stream", () -> walk(row.getClob(2).getAsciiStream()));
            default ->
                ask("Blob", () -> {
                    Blob blob = row.getBlob(1);
                    String facts = blob.length() + new String(blob.getBytes(2, 3), UTF_8);
                    blob.free();
                    return facts;
                });
        }
    }

    private static List<Object> walk(InputStream stream) throws Exception {
        try (stream) {
            var seen = new ArrayList<Object>(List.of(stream.read(), stream.skip(2), stream.markSupported()));
            stream.mark(100);
            seen.add(new String(stream.readNBytes(4), UTF_8));
            seen.add(answer(() -> {
                stream.reset();
                return "reset";
            }));
            seen.add(new String(stream.readAllBytes(), UTF_8));
            return seen;
        }
    }

    private static List<Object> walk(Reader reader) throws Exception {
        try (reader) {
            var seen = new ArrayList<Object>(List.of(reader.read(), reader.skip(2), reader.markSupported()));
            seen.add(answer(() -> {
                reader.mark(100);
                int ahead = reader.read();
                reader.reset();
                return ahead;
            }));
            seen.add(reader.read());
            return seen;
        }
    }

    private void metadata() {
        String catalog = driver.isMySqlFamily() ? ground.home : null;
        String schema = driver.isMySqlFamily() || driver == Playground.Driver.SQLITE ? null : ground.home;
        String sql = "SELECT id, n FROM keyed WHERE n = ?";
        switch (random.nextInt(7)) {
            case 0 -> ask("getColumns", () -> rows(c.getMetaData().getColumns(catalog, schema, folded("played"), "%")));
            case 1 ->
                ask("getPrimaryKeys", () -> rows(c.getMetaData().getPrimaryKeys(catalog, schema, folded("keyed"))));
            case 2 ->
                ask("facts", () -> {
                    DatabaseMetaData facts = c.getMetaData();
                    return List.of(
                            facts.getDatabaseProductVersion(),
                            facts.getDriverName(),
                            facts.getIdentifierQuoteString(),
                            facts.getDefaultTransactionIsolation(),
                            facts.supportsGetGeneratedKeys(),
                            String.valueOf(facts.getUserName()));
                });
            case 3 ->
                ask("a statement's columns before it runs", () -> {
                    try (PreparedStatement query = c.prepareStatement(sql)) {
                        return describe(query.getMetaData());
                    }
                });
            case 4 ->
                ask("parameters", () -> {
                    try (PreparedStatement query = c.prepareStatement(sql)) {
                        var parameters = query.getParameterMetaData();
                        return parameters.getParameterCount() + answer(() -> parameters.getParameterTypeName(1));
                    }
                });
            case 5 ->
                ask("a result's columns", () -> {
                    try (PreparedStatement query = c.prepareStatement(sql)) {
                        query.setInt(1, n);
                        return describe(query.executeQuery().getMetaData());
                    }
                });
            default -> ask("nativeSQL", () -> c.nativeSQL("SELECT {fn ucase('a')} FROM keyed"));
        }
    }

    private String folded(String name) {
        boolean upper = driver == Playground.Driver.H2 || driver == Playground.Driver.HSQLDB;
        return upper ? name.toUpperCase(Locale.ROOT) : name;
    }

    private void twoThreads() {
        var tasks = List.of(worker(n), worker(n + 3));
        n += 6;
        Thread.startVirtualThread(tasks.get(0));
        Thread.ofPlatform().start(tasks.get(1));
        ask("two threads", () -> tasks.get(0).get() + " and " + tasks.get(1).get());
    }

    /** Inserts rows of its own while it reads a result, which the other thread's statements must leave open. */
    private FutureTask<String> worker(int after) {
        return new FutureTask<>(() -> answer(() -> {
            var seen = new ArrayList<Integer>();
            try (Statement query = c.createStatement();
                    PreparedStatement insert = c.prepareStatement("INSERT INTO keyed (n) VALUES (?)");
                    ResultSet rows = query.executeQuery("SELECT n FROM played ORDER BY id")) {
                while (rows.next()) {
                    insert.setInt(1, after + rows.getInt(1));
                    seen.addAll(List.of(rows.getInt(1), insert.executeUpdate()));
                }
            }
            return seen;
        }));
    }
}
