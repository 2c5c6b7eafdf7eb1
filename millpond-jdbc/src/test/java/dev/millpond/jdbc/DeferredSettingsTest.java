package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.sql.Blob;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A setting that the pool puts off or skips still holds, also for the queries that PostgreSQL's driver sends by itself. */
class DeferredSettingsTest {
    @AutoClose
    private final Sandbox box = new Sandbox(Db.POSTGRESQL);

    DeferredSettingsTest() throws Exception {}

    private Connection inTransaction(boolean sharing) throws SQLException {
        MillpondDataSource pool = box.pool(1);
        pool.setConnectionSharing(sharing);
        Connection connection = pool.getConnection();
        connection.setAutoCommit(false);
        execute(connection, insert(1));
        return connection;
    }

    private static ResultSet updatable(Connection connection) throws SQLException {
        Statement statement = connection.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE);
        ResultSet rows = statement.executeQuery("SELECT id, n FROM item");
        rows.next();
        return rows;
    }

    private static Blob newBlob(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT lo_from_bytea(0, 'abc')")) {
            rows.next();
            return rows.getBlob(1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRowThatIsChangedOnceAutoCommitIsOnAgainIsCommitted(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing)) {
            ResultSet rows = updatable(connection);
            connection.setAutoCommit(true);
            rows.updateInt("n", 2);
            rows.updateRow();
            execute(connection, insert(3));
        }
        assertThat(box.items()).containsExactly(2L, 3L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionThatAResultBeginsHasTheIsolationAskedFor(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing)) {
            ResultSet rows = updatable(connection);
            connection.commit();
            connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            rows.updateInt("n", 2);
            assertThat(query(connection, "SHOW transaction_isolation")).isEqualTo("serializable");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aKeptLobBeginsNoTransactionUnderAutoCommit(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing)) {
            Blob blob = newBlob(connection);
            connection.setAutoCommit(true);
            assertThatThrownBy(blob::length).isInstanceOf(SQLException.class);
            execute(connection, insert(2));
        }
        assertThat(box.items()).containsExactly(1L, 2L);
    }

    @ParameterizedTest
    @CsvSource({"PLAIN, DIRECT", "SHARING, DIRECT", "PIPELINING, DIRECT", "SHARING, AWS_WRAPPER"})
    void aKeptLobCanBeReadInALaterTransactionOnAnotherSession(Cluster.Mode mode, Way way) throws Exception {
        MillpondDataSource pool = box.pool(1);
        pool.setJdbcUrl(way.url(Db.POSTGRESQL, box.url()));
        pool.setConnectionSharing(mode == Cluster.Mode.SHARING);
        pool.setPipelining(mode == Cluster.Mode.PIPELINING);
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(false);
            Blob blob = newBlob(connection);
            InputStream stream = blob.getBinaryStream();
            connection.commit();
            box.killSessions();
            assertThat(query(connection, "SELECT 1")).isEqualTo("1");

            assertThat(blob.getBytes(1, 3)).asString().isEqualTo("abc");
            assertThatIOException().isThrownBy(stream::read).withMessageContaining("transaction is closed");
            connection.commit();
            assertThat(pool.pins().getOrDefault(PinReason.LOB, 0L)).isZero();
            box.killSessions();
            assertThat(query(connection, "SELECT 1")).isEqualTo("1");
            blob.free();
            assertThatThrownBy(blob::length).hasMessageContaining("freed");
        }
    }

    @Test
    void aKeptLobIsRefusedOnASessionThatCannotTakeItOver() throws Exception {
        try (Sandbox own = Sandbox.withOwnServer(Db.POSTGRESQL)) {
            MillpondDataSource pool = own.pool(2);
            pool.setMinimumIdle(0);
            pool.setConnectionSharing(true);
            try (Connection keeper = pool.getConnection();
                    Connection rival = pool.getConnection()) {
                keeper.setAutoCommit(false);
                Blob blob = newBlob(keeper);
                keeper.commit();
                Sandbox.eventually(() -> pool.stats().idle() == 1);
                // The next login cannot ask about the server, and so falls back to plain JDBC.
                own.admin("REVOKE EXECUTE ON FUNCTION pg_postmaster_start_time() FROM PUBLIC");
                rival.setAutoCommit(false);
                execute(rival, insert(1));

                assertThatThrownBy(blob::length).hasMessageContaining("Read it from its row again");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSchemaThatWasRolledBackCanBeSetAgain(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing)) {
            connection.setSchema("information_schema");
            connection.rollback();
            connection.setAutoCommit(true);
            connection.setSchema("information_schema");
            assertThat(query(connection, "SELECT current_schema()")).isEqualTo("information_schema");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSchemaThatWasRolledBackDoesNotReturnWithANewConnection(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing)) {
            connection.setSchema("information_schema");
            connection.rollback();
            connection.setAutoCommit(true);
            box.killSessions();
            assertThatThrownBy(() -> query(connection, "SELECT current_schema()"))
                    .isInstanceOf(SessionLostException.class);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLobIsBoundOnlyWhileAutoCommitIsOff(boolean sharing) throws Exception {
        try (Connection connection = inTransaction(sharing);
                PreparedStatement statement = connection.prepareStatement("SELECT length(lo_get(?::oid))")) {
            connection.setAutoCommit(true);
            assertThatThrownBy(() -> statement.setBlob(1, new ByteArrayInputStream(new byte[3])))
                    .hasMessageContaining("auto-commit");
            execute(connection, insert(2));
            connection.setAutoCommit(false);
            statement.setBlob(1, new ByteArrayInputStream(new byte[3]));
            assertThat(Player.rows(statement.executeQuery())).containsExactly("3");
        }
        assertThat(box.items()).containsExactly(1L, 2L);
    }
}
