package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.millpond.jdbc.Cluster.Mode;
import dev.millpond.jdbc.Cluster.Seen;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.MariaDbServer;
import java.io.StringReader;
import java.sql.Blob;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Which server a statement runs on, and what it sees there. {@link ReplicaTest} runs these on each database. */
abstract class ReplicaCases {
    private static final AtomicLong VALUES = new AtomicLong();

    private final Db db;
    private final Mode mode;
    private final Cluster cluster;
    private final int primary;
    private final int replica;
    private final List<MillpondDataSource> pools = new ArrayList<>();
    private MillpondDataSource pool;
    private boolean paused;

    ReplicaCases(Cluster cluster, Db db, Mode mode) {
        this.db = db;
        this.mode = mode;
        this.cluster = cluster;
        primary = cluster.primary.port();
        replica = cluster.replica().port();
    }

    @BeforeEach
    void start() {
        pool = ready(cluster.pool(db, mode));
    }

    @AfterEach
    void stop() {
        if (paused) {
            Cluster.pause(cluster.replica(), false);
        }
        pools.forEach(each ->
                each.forEachPool(engine -> eventually(() -> engine.stats().active() == 0)));
        pools.forEach(MillpondDataSource::close);
    }

    private MillpondDataSource ready(MillpondDataSource made) {
        pools.add(made);
        cluster.awaitReadsOn(made, cluster.replica());
        return made;
    }

    private void pause() {
        paused = true;
        Cluster.pause(cluster.replica(), true);
    }

    private long write(MillpondDataSource through) throws SQLException {
        long value = VALUES.incrementAndGet();
        Cluster.write(through, 1, value);
        return value;
    }

    private Connection readOnly(int isolation) throws SQLException {
        Connection connection = pool.getConnection();
        connection.setReadOnly(true);
        connection.setTransactionIsolation(isolation);
        connection.setAutoCommit(false);
        return connection;
    }

    @Test
    void randomCallsGiveWhatTheyWouldOnThePrimaryAlone() throws Exception {
        assertThat(ReplicaGame.differences(cluster, db, mode)).isEmpty();
    }

    @Test
    void anUnloggedNamesakeKeepsNoTableOffTheReplica() throws Exception {
        assumeTrue(db == Db.POSTGRESQL);
        String name = "twin" + VALUES.incrementAndGet();
        Sandbox.execute(
                pool,
                "CREATE TABLE $ AS SELECT 1 AS n; CREATE SCHEMA $_staging; CREATE UNLOGGED TABLE $_staging.$ (n int)"
                        .replace("$", name));
        cluster.awaitReadsOn(pool, cluster.replica());
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
            assertThat(Db.query(connection, "SELECT n FROM " + name)).isEqualTo("1");
        }
    }

    @Test
    void aShowTakesNoSnapshotForAConnectionThatIsBoundToItsReplica() throws Exception {
        assumeTrue(db == Db.POSTGRESQL);
        useImpatientPool();
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            cluster.read(connection, 1);
            Db.execute(connection, "SET work_mem = '8MB'");
            connection.commit();
            Db.query(connection, "SHOW search_path");
            pause();
            write(pool);
            assertThatThrownBy(() -> cluster.read(connection, 1)).hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aTransactionThatFollowsAnotherAtOnceOnABoundConnectionGivesNoStaleRead() throws Exception {
        useImpatientPool();
        boolean postgres = db == Db.POSTGRESQL;
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            Db.execute(connection, postgres ? "SET work_mem = '8MB'" : "SET @mark = 1");
            pause();
            write(pool);
            if (!postgres) {
                assertThatThrownBy(() -> Db.execute(connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT"))
                        .hasMessageContaining("lacks a commit");
            }
            Db.execute(connection, mode == Mode.PLAIN && !postgres ? "BEGIN" : "COMMIT /* and on */ AND CHAIN");

            assertThatThrownBy(() -> cluster.read(connection, 1)).hasMessageContaining("lacks a commit");
            assertThatThrownBy(() -> connection.getMetaData().getTables(null, null, "counter", null))
                    .hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aQueryOfNoTableTakesNoSnapshotAfterBegin() throws Exception {
        assumeTrue(db != Db.POSTGRESQL, "There any query takes it.");
        useImpatientPool();
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            for (String sql : List.of("SET @mark = 1", "BEGIN", "SELECT 1")) {
                Db.execute(connection, sql);
            }
            pause();
            write(pool);
            assertThatThrownBy(() -> cluster.read(connection, 1)).hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aBatchThatOutgrowsItsCopyOnAReplicaIsNotLost() throws Exception {
        assumeTrue(mode == Mode.PLAIN, "It is large.");
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            PreparedStatement batch = connection.prepareStatement("UPDATE counter SET n = length(?) WHERE id = 2");
            for (int i = 0; i < 20; i++) {
                batch.setString(1, "x".repeat(1_000_000));
                batch.addBatch();
            }
            connection.setReadOnly(false);
            assertThat(batch.executeBatch()).hasSize(20);
        }
    }

    @Test
    void aBatchThatIsBuiltInAReplicasTransactionIsNotLost() throws Exception {
        for (int level : List.of(Connection.TRANSACTION_READ_COMMITTED, Connection.TRANSACTION_REPEATABLE_READ)) {
            long value = VALUES.incrementAndGet();
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(level)) {
                assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
                Statement batch = connection.createStatement();
                batch.addBatch("UPDATE counter SET n = " + value + " WHERE id = 1");
                connection.commit();
                connection.setReadOnly(false);
                assertThat(batch.executeBatch()).containsExactly(1);
                connection.commit();
            }
            assertThat(cluster.read(pool, 1).value()).isEqualTo(value);
        }
    }

    @Test
    void aNewStreamOfAnOpenLargeObjectIsNotStale() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is a LOB read through the transaction.");
        String oid = Sandbox.query(pool, "SELECT lo_from_bytea(0, 'abc')");
        cluster.awaitReadsOn(pool, cluster.replica());
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            ResultSet row = connection.createStatement().executeQuery("SELECT " + oid + "::oid, inet_server_port()");
            assertThat(row.next()).isTrue();
            assertThat(row.getInt(2)).isEqualTo(replica);
            Blob blob = row.getBlob(1);
            assertThat(blob.length()).isEqualTo(3);
            pause();
            Sandbox.execute(pool, "SELECT lo_put(" + oid + ", 0, 'x')");

            assertThat(blob.getBinaryStream()).hasContent("xbc");
        }
    }

    @Test
    void aResultThatWasLeftOnAReplicaCompletesItsStatement() throws Exception {
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            Statement statement = connection.createStatement();
            statement.closeOnCompletion();
            try (ResultSet row = statement.executeQuery(cluster.select(1))) {
                connection.setReadOnly(false);
                assertThat(row.next()).isTrue();
                assertThat(Seen.of(row).port()).isEqualTo(replica);
            }
            assertThat(statement.isClosed()).isTrue();
        }
    }

    @Test
    void aStatementOfAnEarlierCatalogBindsNoConnectionToItsReplica() throws Exception {
        assumeTrue(db == Db.MYSQL, "Only that driver's statements keep their catalog.");
        useImpatientPool();
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            PreparedStatement earlier = connection.prepareStatement(cluster.select(1));
            connection.setCatalog("information_schema");
            earlier.executeQuery().close();
            pause();
            long value = write(pool);
            ResultSet row = earlier.executeQuery();
            assertThat(row.next()).isTrue();
            assertThat(Seen.of(row)).isEqualTo(new Seen(value, primary));
        }
    }

    @Test
    void aLargeObjectFromAReplicaCanBeReadAndWrittenInLaterTransactions() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is a LOB read through the transaction.");
        String oid = Sandbox.query(pool, "SELECT lo_from_bytea(0, 'abc')");
        cluster.awaitReadsOn(pool, cluster.replica());
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            Blob read;
            Blob written;
            try (ResultSet row =
                    connection.createStatement().executeQuery("SELECT " + oid + "::oid, inet_server_port()")) {
                assertThat(row.next()).isTrue();
                assertThat(row.getInt(2)).isEqualTo(replica);
                read = row.getBlob(1);
                written = row.getBlob(1);
            }
            connection.commit();
            pause();
            Sandbox.execute(pool, "SELECT lo_put(" + oid + ", 0, 'x')");
            assertThat(read.getBytes(1, 3)).asString().isEqualTo("xbc");
            connection.commit();
            connection.setReadOnly(false);
            written.setBytes(2, new byte[] {'y'});
            connection.commit();
        }
        assertThat(Sandbox.query(pool, "SELECT encode(lo_get(" + oid + "), 'escape')"))
                .isEqualTo("xyc");
    }

    @Test
    void aSnapshotOutlastsAChangeOfIsolationAndTheNextTransactionHasTheNewLevel() throws Exception {
        assumeTrue(db != Db.POSTGRESQL);
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            Seen first = cluster.read(connection, 1);
            assertThat(first.port()).isEqualTo(replica);
            connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            write(pool);
            assertThat(cluster.read(connection, 1)).isEqualTo(first);
            connection.commit();
            cluster.awaitReadsOn(pool, cluster.replica());
            cluster.read(connection, 1);
            pause();
            long value = write(pool);
            assertThat(cluster.read(connection, 1)).isEqualTo(new Seen(value, primary));
        }
    }

    @Test
    void thePoolsQuestionAboutASnapshotIsNotTakenForTheCallersFoundRows() throws Exception {
        assumeTrue(db != Db.POSTGRESQL);
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            Db.query(connection, "SELECT id FROM counter LIMIT 3");
            assertThatThrownBy(() -> Db.query(connection, "SELECT missing FROM counter"))
                    .isInstanceOf(SQLException.class);
            Db.execute(connection, "SET @a = 1");
            assertThatThrownBy(() -> Db.query(connection, "SELECT FOUND_ROWS()"))
                    .isInstanceOf(SessionLostException.class);
        }
    }

    @Test
    void onlyReadOnlyWorkGoesToTheReplica() throws Exception {
        assertThat(pool.read(cluster.select(0), Seen::of)).containsExactly(new Seen(0, replica));
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            // Left open, as much code does.
            Statement open = connection.createStatement();
            open.execute(cluster.select(0));
            assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);

            connection.setReadOnly(false);
            long value = VALUES.incrementAndGet();
            Db.execute(connection, "UPDATE counter SET n = " + value + " WHERE id = 1");
            assertThat(cluster.read(connection, 1)).isEqualTo(new Seen(value, primary));
            ResultSet earlier = open.getResultSet();
            assertThat(earlier.next()).isTrue();
            assertThat(Seen.of(earlier).port()).isEqualTo(replica);
            open.close();

            connection.setReadOnly(true);
            eventually(() -> cluster.read(connection, 1).equals(new Seen(value, replica)));
        }
        assertThat(pool.replicas().getFirst().reads()).isGreaterThanOrEqualTo(5);
    }

    @Test
    void aPausedReplicaLosesOnlyTheReadsThatItWouldGetWrong() throws Exception {
        pause();
        assertThat(cluster.read(pool, 1).port()).isEqualTo(replica);
        long before = pool.fallbacks().get(FallbackReason.BEHIND);

        var fresh = new Seen(write(pool), primary);

        assertThat(cluster.read(pool, 1)).isEqualTo(fresh);
        assertThat(pool.read(cluster.select(1), Seen::of)).containsExactly(fresh);
        assertThat(pool.fallbacks()).containsEntry(FallbackReason.BEHIND, before + 2);
    }

    @Test
    void eachStatementOfAReadCommittedTransactionSeesTheLatestCommit() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED);
                Statement cursor = connection.createStatement()) {
            cursor.setFetchSize(2);
            ResultSet rows = cursor.executeQuery("SELECT id FROM counter ORDER BY id");
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            pause();
            var fresh = new Seen(write(pool), primary);

            assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
            int count = 0;
            while (rows.next()) {
                assertThat(rows.getInt(1)).isEqualTo(count++);
            }
            assertThat(count).isEqualTo(Cluster.ROWS);
            connection.commit();
        }
    }

    @Test
    void aReadCommittedTransactionOutlivesItsReplicaUnlessAResultIsOpen() throws Exception {
        assumeTrue(db != Db.POSTGRESQL || mode != Mode.PIPELINING, "Its reads begin no transaction on the server.");
        try (var relay = FaultRelay.to(cluster.replica())) {
            MillpondDataSource relayed = cluster.pool(db, mode);
            relayed.setReplicaUrls(List.of(Cluster.url(db, cluster.replica(), relay.port())));
            pool = ready(relayed);
            try (Connection free = readOnly(Connection.TRANSACTION_READ_COMMITTED);
                    Connection reading = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
                assertThat(cluster.read(free, 0).port()).isEqualTo(replica);
                Statement cursor = reading.createStatement();
                cursor.setFetchSize(2);
                cursor.executeQuery("SELECT id FROM counter");
                assertThat(cluster.read(reading, 0).port()).isEqualTo(replica);
                relay.cutAll();

                // While the replica counts as down, a transaction would move before it sends anything.
                cluster.awaitReadsOn(pool, cluster.replica());
                assertThatThrownBy(() -> cluster.read(reading, 0)).isInstanceOf(SessionLostException.class);
                cluster.awaitReadsOn(pool, cluster.replica());
                assertThat(cluster.read(free, 0)).isEqualTo(new Seen(0, primary));
                free.commit();
            }
            relayed.close();
        }
    }

    @Test
    void aRepeatableReadTransactionKeepsItsSnapshotAndCannotLockOnTheReplica() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            Seen first = cluster.read(connection, 1);
            pause();
            var fresh = new Seen(write(pool), primary);

            assertThat(cluster.read(connection, 1)).isEqualTo(first).returns(replica, Seen::port);
            String lock = db == Db.POSTGRESQL ? "SELECT pg_advisory_lock(1)" : "SELECT GET_LOCK('a', 0)";
            assertThatThrownBy(() -> Db.query(connection, lock)).hasMessageContaining("replica");
            connection.commit();
            assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
        }
    }

    @Test
    void aTransactionThatSqlHasEndedLeavesNoOldSnapshotBehind() throws Exception {
        List<String> endings = db == Db.POSTGRESQL
                ? List.of("COMMIT AND CHAIN", "/* again */ ROLLBACK; BEGIN")
                : List.of("COMMIT", "/* again */ START TRANSACTION");
        for (String ending : endings) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
                Seen first = cluster.read(connection, 1);
                pause();
                var fresh = new Seen(write(pool), primary);
                Db.execute(connection, "SAVEPOINT s");
                Db.execute(connection, "ROLLBACK TO s");
                assertThat(cluster.read(connection, 1)).isEqualTo(first).returns(replica, Seen::port);

                Db.execute(connection, ending);

                assertThat(cluster.read(connection, 1)).as(ending).isEqualTo(fresh);
            }
            Cluster.pause(cluster.replica(), false);
        }
    }

    @Test
    void aReplicaGetsTheOptionsOfThePrimarysUrl() throws Exception {
        MillpondDataSource tuned = cluster.pool(db, mode);
        String options = db == Db.POSTGRESQL
                ? "targetServerType=primary&currentSchema=elsewhere,public"
                : "sessionVariables=div_precision_increment=7";
        tuned.setJdbcUrl(tuned.getJdbcUrl() + (tuned.getJdbcUrl().contains("?") ? "&" : "?") + options);
        pool = ready(tuned);
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            assertThat(Db.query(
                            connection, db == Db.POSTGRESQL ? "SHOW search_path" : "SELECT @@div_precision_increment"))
                    .isEqualTo(db == Db.POSTGRESQL ? "elsewhere,public" : "7");
        }
    }

    @Test
    void aLockThatWouldExcludeNobodyIsRefused() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            String lock = db == Db.POSTGRESQL ? "SELECT pg_advisory_xact_lock(1)" : "SELECT GET_LOCK('one', 0)";

            assertThatThrownBy(() -> Db.execute(connection, lock)).hasMessageContaining("bound to replica");
        }
    }

    @Test
    void aQuestionAboutALockIsAnsweredWhereLocksAreTaken() throws Exception {
        boolean postgres = db == Db.POSTGRESQL;
        String held = postgres
                ? "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 19"
                : "SELECT 1 - IS_FREE_LOCK('asked')";
        try (Connection holder = cluster.primary.connect()) {
            Db.execute(holder, postgres ? "SELECT pg_advisory_lock(19)" : "SELECT GET_LOCK('asked', 0)");

            assertThat(pool.read(held, row -> row.getInt(1))).containsExactly(1);
            try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
                assertThat(Db.query(connection, held)).isEqualTo("1");
            }
        }
    }

    @Test
    void whatIsNotReplicatedIsReadOnThePrimary() throws Exception {
        String name = "local_" + VALUES.incrementAndGet();
        List<String> givingOne;
        try (Connection other = cluster.primary.connect()) {
            if (db == Db.POSTGRESQL) {
                String session = "FROM pg_stat_activity WHERE pid = " + Db.query(other, "SELECT pg_backend_pid()");
                Sandbox.execute(pool, """
                        CREATE SEQUENCE $_ids; SELECT nextval('$_ids');
                        CREATE UNLOGGED TABLE $_rows AS SELECT 1 AS n;
                        CREATE TABLE $_parent (n int);
                        CREATE UNLOGGED TABLE $_child () INHERITS ($_parent); INSERT INTO $_child VALUES (1);
                        CREATE VIEW $_view AS SELECT last_value FROM $_ids;
                        CREATE FUNCTION $_count() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM $_rows'
                        """.replace("$", name));
                givingOne = List.of(
                        "SELECT last_value FROM $_ids",
                        "SELECT last_value FROM pg_sequences WHERE sequencename = '$_ids'",
                        "SELECT pg_sequence_last_value('$_ids')",
                        "SELECT last_value FROM $_view",
                        "SELECT n FROM $_rows",
                        "SELECT n FROM $_parent",
                        "SELECT $_count()",
                        "SELECT count(pg_current_wal_lsn())",
                        "SELECT count(*) " + session);
            } else {
                String session = "FROM information_schema.processlist WHERE @@global.port = " + primary + " AND id = "
                        + Db.query(other, "SELECT CONNECTION_ID()");
                givingOne = List.of("SELECT count(*) " + session);
            }
            cluster.awaitReadsOn(pool, cluster.replica());
            for (String text : givingOne) {
                String sql = text.replace("$", name);
                assertThat(pool.read(sql, row -> row.getInt(1))).as(sql).containsExactly(1);
                cluster.awaitReadsOn(pool, cluster.replica());
                try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
                    assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
                    assertThat(Db.query(connection, sql)).as(sql).isEqualTo("1");
                }
                cluster.awaitReadsOn(pool, cluster.replica());
                try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
                    assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
                    assertThatThrownBy(() -> Db.query(connection, sql))
                            .as(sql)
                            .hasMessageContaining("only the primary");
                }
            }
            assertThat(pool.fallbacks()).containsEntry(FallbackReason.FAILED, 0L);
        }
    }

    @Test
    void aChangeToTheSessionInsideASnapshotIsNamedWhenItStopsALaterWrite() throws Exception {
        String update = "UPDATE counter SET n = 0 WHERE id = 2";
        // One connection for several transactions, as under Spring's open-in-view.
        try (Connection connection = pool.getConnection()) {
            inSnapshotOnReplica(connection, () -> Db.query(connection, "SELECT 1"));
            Db.execute(connection, update);
            if (db != Db.POSTGRESQL) {
                // These drivers ignore it.
                inSnapshotOnReplica(connection, () -> connection.setSchema("any"));
                Db.execute(connection, update);
            }
        }
        try (Connection connection = pool.getConnection()) {
            String change = db == Db.POSTGRESQL ? "SET app.x = 'secret'" : "SET @x = 'secret'";
            inSnapshotOnReplica(connection, () -> Db.execute(connection, change));
            connection.setAutoCommit(false);
            cluster.read(connection, 2);

            assertThatThrownBy(() -> Db.execute(connection, update))
                    .hasMessageContainingAll("no longer read-only", change.substring(0, 6), "READ COMMITTED")
                    .hasMessageNotContaining("secret");
        }
    }

    private void inSnapshotOnReplica(Connection connection, Executable work) throws SQLException {
        connection.setReadOnly(true);
        connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
        connection.setAutoCommit(false);
        eventually(() -> {
            connection.commit();
            return cluster.read(connection, 0).port() == replica;
        });
        assertDoesNotThrow(work);
        connection.commit();
        connection.setAutoCommit(true);
        connection.setReadOnly(false);
    }

    @Test
    void aSessionThatCannotLeaveGivesNoStaleRead() throws Exception {
        assumeTrue(db == Db.MARIADB, "PostgreSQL has no FOUND_ROWS().");
        useImpatientPool();
        try (Connection counting = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            assertThat(cluster.read(counting, 1).port()).isEqualTo(replica);
            pause();
            write(pool);

            assertThat(Db.query(counting, "SELECT FOUND_ROWS()")).isEqualTo("1");
            assertThatThrownBy(() -> Db.query(counting, "SELECT n, FOUND_ROWS() FROM counter WHERE id = 1"))
                    .hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aSnapshotIsKeptWhereTheDriverHasLostSightOfTheTransaction() throws Exception {
        assumeTrue(db != Db.POSTGRESQL, "PostgreSQL's driver always knows.");
        MillpondDataSource preparing = cluster.pool(db, mode);
        String url = preparing.getJdbcUrl();
        preparing.setJdbcUrl(url + (url.contains("?") ? "&" : "?") + "useServerPrepStmts=true");
        pool = ready(preparing);
        try (Connection streaming = readOnly(Connection.TRANSACTION_REPEATABLE_READ);
                Connection failed = readOnly(Connection.TRANSACTION_REPEATABLE_READ);
                Connection prepared = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            Statement cursor = streaming.createStatement();
            cursor.setFetchSize(2);
            ResultSet rows = cursor.executeQuery("SELECT id FROM counter ORDER BY id");
            Seen first = cluster.read(failed, 1);
            assertThatThrownBy(() -> Db.query(failed, "SELECT missing FROM counter"))
                    .hasMessageContaining("missing");
            try (PreparedStatement query = prepared.prepareStatement(cluster.select(1))) {
                query.executeQuery().close();
            }
            pause();
            write(pool);
            long behind = pool.fallbacks().get(FallbackReason.BEHIND);

            assertThat(cluster.read(streaming, 1))
                    .as("streaming")
                    .isEqualTo(first)
                    .returns(replica, Seen::port);
            assertThat(cluster.read(failed, 1)).as("failed").isEqualTo(first);
            assertThat(cluster.read(prepared, 1)).as("prepared").isEqualTo(first);
            int count = 0;
            while (rows.next()) {
                assertThat(rows.getInt(1)).isEqualTo(count++);
            }
            assertThat(count).isEqualTo(Cluster.ROWS);
            assertThat(pool.fallbacks()).containsEntry(FallbackReason.BEHIND, behind);
        }
    }

    @Test
    void aTransactionWithNoSnapshotYetMovesToThePrimary() throws Exception {
        assumeTrue(db != Db.POSTGRESQL, "PostgreSQL takes its snapshot at any query.");
        try (Connection tableless = readOnly(Connection.TRANSACTION_REPEATABLE_READ);
                Connection failed = readOnly(Connection.TRANSACTION_REPEATABLE_READ);
                Connection saved = readOnly(Connection.TRANSACTION_REPEATABLE_READ);
                Connection locking = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            for (Connection connection : List.of(tableless, failed, saved, locking)) {
                assertThat(Db.query(connection, "SELECT @@global.port")).isEqualTo(String.valueOf(replica));
            }
            assertThatThrownBy(() -> Db.query(failed, "SELECT missing")).hasMessageContaining("missing");
            // MySQL's driver refuses one on a read-only connection.
            Savepoint savepoint = db == Db.MARIADB ? saved.setSavepoint() : null;
            assertThat(Db.query(locking, "SELECT IS_FREE_LOCK('free')")).isEqualTo("1");
            pause();
            var fresh = new Seen(write(pool), primary);

            for (Connection connection : List.of(tableless, failed, saved)) {
                assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
            }
            if (savepoint != null) {
                saved.rollback(savepoint);
            }
        }
    }

    @Test
    void aTransactionThatBeginsWithShowTakesNoStaleSnapshot() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            Db.query(connection, db == Db.POSTGRESQL ? "SHOW search_path" : "SHOW VARIABLES LIKE 'port'");
            pause();
            var fresh = new Seen(write(pool), primary);

            assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
        }
    }

    @Test
    void aSettingThatBeginsATransactionTakesNoStaleSnapshot() throws Exception {
        for (boolean sets : List.of(false, true)) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
                assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
                connection.commit();
                pause();
                var fresh = new Seen(write(pool), primary);

                if (sets) {
                    connection.setSchema("public");
                } else {
                    connection.getSchema();
                }

                assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
            }
            Cluster.pause(cluster.replica(), false);
        }
    }

    @Test
    void aSchemaThatBeginsATransactionTakesNoSnapshot() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is the schema a part of the transaction.");
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            connection.commit();
            connection.setSchema("public");
            pause();
            var fresh = new Seen(write(pool), primary);

            assertThat(cluster.read(connection, 1)).isEqualTo(fresh);
        }
    }

    @Test
    void aSchemaThatWasRolledBackDoesNotComeBackOnThePrimary() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is the schema a part of the transaction.");
        for (int level : List.of(Connection.TRANSACTION_READ_COMMITTED, Connection.TRANSACTION_REPEATABLE_READ)) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(level)) {
                assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
                connection.setSchema("pg_catalog");
                connection.rollback();
                connection.setReadOnly(false);

                assertThat(connection.getSchema()).isEqualTo("public");
            }
        }
    }

    @Test
    void aLargeObjectOutlastsAMoveToThePrimary() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is a LOB read through the transaction.");
        String select = "SELECT " + Sandbox.query(pool, "SELECT lo_from_bytea(0, 'abc')") + "::oid";
        for (boolean takenFirst : List.of(true, false)) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
                ResultSet row = connection.createStatement().executeQuery(select + ", inet_server_port()");
                assertThat(row.next()).isTrue();
                assertThat(row.getInt(2)).isEqualTo(replica);
                Blob blob = takenFirst ? row.getBlob(1) : null;
                pause();
                write(pool);
                if (takenFirst) {
                    row.close();
                    connection.getMetaData().supportsMultipleResultSets();
                } else {
                    assertThat(cluster.read(connection, 1).port()).isEqualTo(primary);
                    blob = row.getBlob(1);
                }

                assertThat(blob.getBytes(1, 3)).asString().isEqualTo("abc");
            }
            Cluster.pause(cluster.replica(), false);
        }
    }

    @Test
    void aConnectionCanWriteAfterOneOfItsResultsWasUnwrapped() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "One driver's type is enough.");
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            try (ResultSet row = connection.createStatement().executeQuery(cluster.select(0))) {
                ResultSet own = row.unwrap(org.postgresql.jdbc.PgResultSet.class);
                assertThat(own.next()).isTrue();
                assertThat(Seen.of(own).port()).isEqualTo(replica);
            }
            // The driver's own objects lead to the replica's session, so nobody else may have that yet.
            eventually(() -> {
                var active = new AtomicLong();
                pool.forEachPool(engine -> active.addAndGet(
                        engine.name().endsWith("replica-1") ? engine.stats().active() : 0));
                return active.get() == 1;
            });
            connection.setReadOnly(false);
            long value = VALUES.incrementAndGet();
            Db.execute(connection, "UPDATE counter SET n = " + value + " WHERE id = 1");
            assertThat(cluster.read(connection, 1)).isEqualTo(new Seen(value, primary));
        }
        cluster.awaitReadsOn(pool, cluster.replica());
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            eventually(() -> cluster.read(connection, 0).port() == replica);
            connection.getMetaData().unwrap(org.postgresql.jdbc.PgDatabaseMetaData.class);
            assertThat(cluster.read(connection, 0).port()).isEqualTo(primary);
        }
    }

    @Test
    void aSchemaThatBeginsATransactionWhichCannotLeaveGivesNoStaleRead() throws Exception {
        assumeTrue(db == Db.POSTGRESQL, "Only there is the schema a part of the transaction.");
        useImpatientPool();
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            connection.setSchema("public");
            connection.commit();
            connection.setSchema("public");
            pause();
            write(pool);

            assertThatThrownBy(() -> cluster.read(connection, 1)).hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aSnapshotOnTheReplicaRunsRoutinesButNoneCanWriteThere() throws Exception {
        assumeTrue(db != Db.POSTGRESQL, "A standby cannot write at all.");
        // The replica's read_only does not stop this user.
        MillpondDataSource privileged = cluster.pool(db, mode);
        privileged.setUsername(cluster.primary.adminUser());
        privileged.setPassword(cluster.primary.adminPassword());
        privileged.setMaximumPoolSize(1);
        pool = ready(privileged);
        String reads = "reads_" + db;
        String writes = "writes_" + db;
        try (Connection connection = pool.getConnection()) {
            Db.execute(connection, "CREATE FUNCTION " + reads + "() RETURNS int DETERMINISTIC RETURN 7");
            Db.execute(connection, "CREATE PROCEDURE " + writes + "() UPDATE counter SET n = -1 WHERE id = 9");
        }
        // Later rounds meet routines that are known, and a session that has been reset.
        for (int round = 0; round < 3; round++) {
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
                assertThat(cluster.read(connection, 9)).isEqualTo(new Seen(0, replica));
                assertThatThrownBy(() -> Db.execute(connection, "CALL " + writes + "()"))
                        .hasMessageContaining("READ ONLY");
                assertThat(Db.query(connection, "SELECT " + reads + "()")).isEqualTo("7");
                Db.execute(connection, "SET @x = RAND()");
                connection.commit();
            }
        }
    }

    @Test
    void aChangedSessionWhoseTransactionSqlHasEndedGivesNoStaleRead() throws Exception {
        assumeTrue(db == Db.MARIADB, "PostgreSQL's driver knows when a transaction ends.");
        useImpatientPool();
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            assertThat(cluster.read(connection, 1).port()).isEqualTo(replica);
            Db.execute(connection, "SET @x = 1");
            Db.execute(connection, "COMMIT");
            pause();
            write(pool);

            assertThatThrownBy(() -> cluster.read(connection, 1)).hasMessageContaining("lacks a commit");
        }
    }

    @Test
    void aCommitThatEndsWhileResultsAreStreamedCountsAtOnce() throws Exception {
        assumeTrue(db == Db.MARIADB && !MariaDbServer.isMySql(), "Only MariaDB streams the rows of a write.");
        try (Connection connection = pool.getConnection()) {
            Db.execute(connection, "CREATE TABLE streamed (id int)");
        }
        cluster.awaitReadsOn(pool, cluster.replica());
        pause();
        try (Connection gate = cluster.primary.connect();
                Connection connection = pool.getConnection()) {
            Db.query(gate, "SELECT GET_LOCK('late', 0)");
            Statement leftOpen = connection.createStatement();
            leftOpen.setFetchSize(1);
            ResultSet rows = leftOpen.executeQuery("INSERT INTO streamed SELECT id FROM counter ORDER BY id"
                    + " RETURNING REPEAT('x', 10000), IF(id = 63, GET_LOCK('late', 60), 0)");
            cluster.awaitReadsOn(pool, cluster.replica());
            Db.query(gate, "SELECT RELEASE_LOCK('late')");
            while (rows.next()) {
                assertThat(rows.getString(1)).isNotEmpty();
            }

            assertThat(pool.read("SELECT count(*) FROM streamed", row -> row.getInt(1)))
                    .containsExactly(Cluster.ROWS);
        }

        assertThat(pool.read("SELECT count(*) FROM streamed", row -> row.getInt(1)))
                .containsExactly(Cluster.ROWS);
    }

    @Test
    void aLockBehindANewNameIsNeverTakenOnTheReplica() throws Exception {
        boolean postgres = db == Db.POSTGRESQL;
        String tryLock = postgres ? "pg_try_advisory_lock(18)::int" : "GET_LOCK('held', 0)";
        String name = "locks_" + VALUES.incrementAndGet() + "_";
        try (Connection holder = cluster.primary.connect()) {
            assertThat(Db.query(holder, "SELECT " + tryLock)).isEqualTo("1");
            for (String use : List.of("read", "first", "later", "snapshot")) {
                Db.execute(
                        holder,
                        "CREATE FUNCTION " + name + use + "() RETURNS int "
                                + (postgres ? "LANGUAGE sql AS 'SELECT " + tryLock + "'" : "RETURN " + tryLock));
                Db.execute(holder, "CREATE VIEW " + name + use + " AS SELECT " + name + use + "() AS got");
            }
            write(pool);

            cluster.awaitReadsOn(pool, cluster.replica());
            assertThat(pool.read("SELECT got FROM " + name + "read", row -> row.getInt(1)))
                    .containsExactly(0);
            for (String use : List.of("first", "later")) {
                cluster.awaitReadsOn(pool, cluster.replica());
                try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
                    if (use.equals("later")) {
                        assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
                    }
                    assertThat(Db.query(connection, "SELECT got FROM " + name + use))
                            .as(use)
                            .isEqualTo("0");
                }
            }
            cluster.awaitReadsOn(pool, cluster.replica());
            try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
                assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
                assertThatThrownBy(() -> Db.query(connection, "SELECT " + name + "snapshot()"))
                        .hasMessageContaining("bound to replica");
            }
        }
    }

    @Test
    void updatableResultsAndUnwrappedStatementsAreOnThePrimary() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_REPEATABLE_READ)) {
            ResultSet row = connection
                    .createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
                    .executeQuery(cluster.select(0));
            assertThat(row.next()).isTrue();
            assertThat(Seen.of(row).port()).isEqualTo(primary);
        }
        cluster.awaitReadsOn(pool, cluster.replica());
        Class<?> type = switch (db) {
            case POSTGRESQL -> org.postgresql.PGStatement.class;
            case MARIADB -> org.mariadb.jdbc.Statement.class;
            default -> com.mysql.cj.jdbc.JdbcStatement.class;
        };
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
            connection.createStatement().unwrap(type);
            assertThat(cluster.read(connection, 0).port()).isEqualTo(primary);
        }
    }

    @Test
    void whatDependsOnOneSessionRunsOnThePrimary() throws Exception {
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
            Db.execute(connection, db == Db.POSTGRESQL ? "SET LOCAL app.x = '7'" : "SET @x = 7");
            assertThat(Db.query(connection, db == Db.POSTGRESQL ? "SELECT current_setting('app.x')" : "SELECT @x"))
                    .isEqualTo("7");
            assertThat(cluster.read(connection, 0).port()).isEqualTo(primary);
        }
        cluster.awaitReadsOn(pool, cluster.replica());
        try (Connection connection = readOnly(Connection.TRANSACTION_READ_COMMITTED)) {
            assertThat(cluster.read(connection, 0).port()).isEqualTo(replica);
            PreparedStatement query = connection.prepareStatement(cluster.select(0) + " AND ? = 'a'");
            query.setCharacterStream(1, new StringReader("a"));
            ResultSet row = query.executeQuery();
            assertThat(row.next()).isTrue();
            assertThat(Seen.of(row).port()).isEqualTo(primary);
        }
        assertThat(pool.fallbacks().get(FallbackReason.STATEMENT)).isPositive();
    }

    @Test
    void aCommitThroughTheDriversOwnConnectionCounts() throws Exception {
        pause();
        Class<? extends Connection> type = switch (db) {
            case POSTGRESQL -> org.postgresql.jdbc.PgConnection.class;
            case MARIADB -> org.mariadb.jdbc.Connection.class;
            default -> com.mysql.cj.jdbc.JdbcConnection.class;
        };
        try (Connection connection = pool.getConnection()) {
            Connection own = connection.unwrap(type);
            cluster.awaitReadsOn(pool, cluster.replica());
            long value = VALUES.incrementAndGet();
            Db.execute(own, "UPDATE counter SET n = " + value + " WHERE id = 1");
            assertThat(cluster.read(pool, 1)).isEqualTo(new Seen(value, primary));
        }
    }

    @Test
    void readsReachTheReplicaWhileEverySessionOfThePrimaryIsHeld() throws Exception {
        pool.setMaximumPoolSize(1);
        long value = write(pool);
        try (Connection holder = pool.getConnection()) {
            holder.setAutoCommit(false);
            Db.execute(holder, "UPDATE counter SET n = 0 WHERE id = 2");
            eventually(() -> pool.stats().size() == 1);
            // A read that fell back would wait for the holder.
            pool.setConnectionTimeout(50);
            eventually(() -> {
                try {
                    return cluster.read(pool, 1).equals(new Seen(value, replica));
                } catch (java.sql.SQLTransientConnectionException fellBack) {
                    return false;
                }
            });
        }
    }

    @Test
    void aPositionCarriesTheGuaranteeToAnotherDataSource() throws Exception {
        MillpondDataSource lagging = cluster.pool(db, mode);
        lagging.setReplicaLag(60_000);
        ready(lagging);
        String old = pool.position();
        lagging.catchUp(old);
        cluster.awaitReadsOn(lagging, cluster.replica());
        pause();
        var fresh = new Seen(write(pool), primary);
        assertThat(cluster.read(lagging, 1).value()).isLessThan(fresh.value());

        String position = pool.position();
        lagging.catchUp(position);

        assertThat(position).isNotEqualTo(old).matches("[\\w-]{33}");
        assertThat(cluster.read(lagging, 1)).isEqualTo(fresh);
        assertThat(lagging.read(cluster.select(1), Seen::of)).containsExactly(fresh);
    }

    @Test
    void noPositionFromOutsideKeepsReadsFromTheReplica() throws Exception {
        String real = pool.position();
        for (String forged : List.of(real.substring(0, 17) + "7fffffffffffffff", "0123456789abcdef-0000000000000001")) {
            pool.catchUp(forged);
            cluster.awaitReadsOn(pool, cluster.replica());
        }
        for (String bad : List.of("", real.substring(1), real + "0", "0/16B3748", "'; DROP TABLE counter")) {
            assertThatThrownBy(() -> pool.catchUp(bad)).isInstanceOf(IllegalArgumentException.class);
        }
    }

    @Test
    void replicaLagBoundsHowStaleAReadIs() throws Exception {
        assumeTrue(mode == Mode.PLAIN, "It does not depend on the mode, and takes time.");
        MillpondDataSource lagging = cluster.pool(db, mode);
        lagging.setReplicaLag(400);
        ready(lagging);
        pause();
        long value = write(lagging);
        long written = System.nanoTime();
        eventually(() -> {
            long age = System.nanoTime() - written;
            Seen seen = cluster.read(lagging, 1);
            assertThat(seen.value() == value || age <= 400_000_000).isTrue();
            return seen.port() == primary && age > 400_000_000;
        });
        eventually(() -> lagging.replicas().getFirst().state() == State.BEHIND);
        assertThat(lagging.replicas().getFirst().lag().toMillis()).isGreaterThanOrEqualTo(1_400);
    }

    @Test
    void aLaggingReplicasOldDefinitionsDoNotCountForThePrimary() throws Exception {
        assumeTrue(mode == Mode.PLAIN, "It does not depend on the mode.");
        boolean postgres = db == Db.POSTGRESQL;
        String view = "marking" + VALUES.incrementAndGet();
        MillpondDataSource lagging = cluster.pool(db, mode);
        lagging.setReplicaLag(60_000);
        lagging.setMaximumPoolSize(1);
        Sandbox.execute(pool, "CREATE VIEW " + view + " AS SELECT CONCAT('a', '') AS mark");
        cluster.awaitReadsOn(pool, cluster.replica());
        ready(lagging);
        String read = "SELECT mark FROM " + view;
        assertThat(lagging.read(read, row -> row.getString(1))).containsExactly("a");

        pause();
        String lock = postgres ? "pg_try_advisory_lock(77)" : "GET_LOCK('marking', 0)";
        Sandbox.execute(lagging, "CREATE OR REPLACE VIEW " + view + " AS SELECT CONCAT('b', " + lock + ") AS mark");
        try (Connection connection = lagging.getConnection()) {
            connection.setReadOnly(true);
            Db.query(connection, read);
        }
        assertThat(Sandbox.query(lagging, read)).startsWith("b");
        String held = postgres
                ? "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 77"
                : "SELECT COUNT(IS_USED_LOCK('marking'))";
        assertThat(Sandbox.query(lagging, held)).isEqualTo("0");
    }

    @Test
    void aSessionThatLoggedInDuringCommitsCanBeReset() throws Exception {
        assumeTrue(mode == Mode.PLAIN && db != Db.POSTGRESQL, "Only these list their position among their variables.");
        var stop = new AtomicBoolean();
        Caller writer = Caller.start(() -> {
            while (!stop.get()) {
                write(pool);
            }
        });
        try (MillpondDataSource joining = cluster.pool(db, mode)) {
            joining.setReplicaUrls(List.of());
            joining.setMaximumPoolSize(1);
            for (int i = 0; i < 3; i++) {
                Sandbox.execute(joining, "CREATE TEMPORARY TABLE scratch (n int)");
            }
            Sandbox.query(joining, "SELECT 1");
            assertThat(joining.stats().opened()).isEqualTo(1);
        } finally {
            stop.set(true);
            writer.succeeds();
        }
    }

    @Test
    void aWriteSendsNothingExtra() throws Exception {
        assumeTrue(mode == Mode.PLAIN, "One mode is enough to show that no position is asked for.");
        try (var relay = FaultRelay.to(cluster.primary)) {
            MillpondDataSource counted = cluster.pool(db, mode);
            counted.setJdbcUrl(Cluster.url(db, cluster.primary, relay.port()));
            counted.setMaximumPoolSize(1);
            ready(counted);
            try (Connection connection = counted.getConnection();
                    PreparedStatement update = connection.prepareStatement("UPDATE counter SET n = 1 WHERE id = 3")) {
                update.executeUpdate();
                long before = relay.roundTrips();
                long started = System.nanoTime();
                for (int i = 0; i < 500; i++) {
                    update.executeUpdate();
                }
                long heartbeats = 2 + (System.nanoTime() - started) / 250_000_000;
                assertThat(relay.roundTrips() - before).isBetween(500L, 500 + heartbeats);
            }
            counted.close();
        }
    }

    private void useImpatientPool() throws Exception {
        MillpondDataSource impatient = cluster.pool(db, mode);
        impatient.setValidationTimeout(1_000);
        pool = ready(impatient);
    }
}
