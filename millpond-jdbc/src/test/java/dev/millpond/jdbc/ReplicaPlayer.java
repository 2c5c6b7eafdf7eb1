package dev.millpond.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Blob;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.Random;

/**
 * A connection that is mostly read-only, while another writes and the replica falls behind and catches up. It keeps
 * statements, results and LOBs open meanwhile, which is when a move between servers could show.
 */
final class ReplicaPlayer extends Player {
    /** What happens around the connection. */
    interface World {
        /** Commits a change to every row of {@code item}, on another connection. */
        void write() throws Exception;

        void setLagging(boolean lagging) throws Exception;
    }

    private final World world;
    private final String items;
    private PreparedStatement prepared;
    private Statement plain;
    private ResultSet open;
    private Blob blob;
    private Savepoint savepoint;
    private int nextId;

    ReplicaPlayer(Playground ground, Connection connection, Random random, World world) {
        super(ground, connection, random);
        this.world = world;
        this.items = "SELECT id, n FROM " + ground.home + ".item";
        call("setReadOnly true", () -> c.setReadOnly(true));
        isolation();
        if (random.nextBoolean()) {
            call("setAutoCommit false", () -> c.setAutoCommit(false));
        }
    }

    @Override
    void step() {
        switch (random.nextInt(24)) {
            case 0, 1, 2 -> {
                savepoint = null;
                boundary();
            }
            case 3, 4, 5 -> call("another writes", world::write);
            case 6 -> {
                boolean lagging = random.nextBoolean();
                call("lagging " + lagging, () -> world.setLagging(lagging));
            }
            case 7 -> setting();
            case 8 -> question();
            case 9 -> ownWrite();
            case 10 -> rare();
            case 11, 12, 13 -> keptStatement();
            case 14, 15, 16 -> keptResult();
            case 17, 18 -> keptLob();
            case 19 -> ask("own rows", () -> Db.query(c, "SELECT SUM(n) FROM played"));
            default -> ask("read", () -> Db.query(c, "SELECT SUM(n) FROM " + ground.home + ".item"));
        }
    }

    private void setting() {
        switch (random.nextInt(6)) {
            case 0, 1, 2 -> {
                boolean readOnly = random.nextBoolean();
                setReadOnly(readOnly);
            }
            case 3, 4 -> isolation();
            default -> {
                String name = oneOf(ground.home, ground.other);
                call("setCatalog " + name.equals(ground.home), () -> c.setCatalog(name));
                call("setSchema " + name.equals(ground.home), () -> c.setSchema(name));
            }
        }
    }

    private void setReadOnly(boolean readOnly) {
        boolean atOnce = random.nextInt(4) == 0;
        if (!atOnce) {
            savepoint = null;
            call("COMMIT", () -> Db.execute(c, "COMMIT"));
        }
        call("setReadOnly " + readOnly + (atOnce ? " at once" : ""), () -> c.setReadOnly(readOnly));
    }

    private void isolation() {
        // Elsewhere a serializable read would lock the writer out.
        int highest =
                driver.isMySqlFamily() ? Connection.TRANSACTION_REPEATABLE_READ : Connection.TRANSACTION_SERIALIZABLE;
        int committed = Connection.TRANSACTION_READ_COMMITTED;
        int level = oneOf(committed, committed, committed, Connection.TRANSACTION_REPEATABLE_READ, highest);
        call("setIsolation " + level, () -> c.setTransactionIsolation(level));
    }

    private void question() {
        switch (random.nextInt(7)) {
            case 0 -> ask("isReadOnly", c::isReadOnly);
            case 1 -> ask("getIsolation", c::getTransactionIsolation);
            case 2 -> ask("getSchema", () -> c.getSchema() + " " + c.getCatalog());
            case 3 -> ask("isValid", () -> c.isValid(5));
            case 4 ->
                ask(
                        "keys",
                        () -> rows(c.getMetaData().getPrimaryKeys(null, ground.home, "item"))
                                .isEmpty());
            case 5 -> ask("getAutoCommit", c::getAutoCommit);
            default ->
                ask(
                        "variable",
                        () -> Db.query(
                                c, driver.isMySqlFamily() ? "SELECT @mark" : "SELECT current_setting('lock_timeout')"));
        }
    }

    private void ownWrite() {
        String insert = "INSERT INTO played VALUES (" + nextId++ + ", 1)";
        if (random.nextBoolean()) {
            setReadOnly(false);
        }
        if (random.nextBoolean()) {
            call("insert", () -> Db.execute(c, insert));
        } else {
            call("batch", () -> Db.runBatch(c, insert));
        }
    }

    private void rare() {
        switch (random.nextInt(8)) {
            case 0 -> ask("failing read", () -> Db.query(c, "SELECT (SELECT n FROM played)"));
            case 1 -> call("savepoint", () -> savepoint = c.getAutoCommit() ? null : c.setSavepoint("mark"));
            case 2 -> {
                if (savepoint != null) {
                    call("rollback to savepoint", () -> c.rollback(savepoint));
                }
            }
            case 3 ->
                call("set", () -> Db.execute(c, driver.isMySqlFamily() ? "SET @mark = 5" : "SET lock_timeout = 9000"));
            case 4 -> call("setClientInfo", () -> c.setClientInfo("ApplicationName", "app"));
            default -> {
                String sql = oneOf("BEGIN", "COMMIT", "ROLLBACK", "COMMIT AND CHAIN");
                call(sql, () -> Db.execute(c, sql));
            }
        }
    }

    private void keptStatement() {
        int id = 1 + random.nextInt(3);
        if (prepared == null || random.nextInt(4) == 0) {
            call("prepare and bind " + id, () -> {
                if (prepared == null) {
                    prepared = c.prepareStatement(items + " WHERE id >= ? ORDER BY id");
                }
                prepared.setInt(1, id);
            });
        } else {
            ask("kept statement", () -> rows(prepared.executeQuery()) + " " + prepared.getMoreResults());
        }
    }

    private void keptResult() {
        if (open == null) {
            int fetchSize = oneOf(0, 0, 1);
            boolean byExecute = random.nextBoolean();
            call("open a result, fetching " + fetchSize + ", by execute " + byExecute, () -> {
                if (plain == null) {
                    plain = c.createStatement();
                }
                plain.setFetchSize(fetchSize);
                String sql = items + " ORDER BY id";
                open = byExecute && plain.execute(sql) ? plain.getResultSet() : plain.executeQuery(sql);
            });
            return;
        }
        switch (random.nextInt(6)) {
            case 0 -> ask("column", () -> open.getMetaData().getColumnLabel(2));
            case 1, 2 -> {
                call("close the result", open::close);
                open = null;
            }
            default -> ask("next", () -> open.next() ? open.getInt(1) + " " + open.getInt(2) : null);
        }
    }

    private void keptLob() {
        if (blob == null || random.nextInt(4) == 0) {
            call("take a LOB", () -> {
                try (Statement query = c.createStatement();
                        ResultSet row = query.executeQuery("SELECT b FROM " + ground.home + ".lobs")) {
                    row.next();
                    blob = row.getBlob(1);
                }
            });
        } else {
            ask("kept LOB", () -> new String(blob.getBytes(1, 3), UTF_8));
        }
    }
}
