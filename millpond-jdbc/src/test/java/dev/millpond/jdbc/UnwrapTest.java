package dev.millpond.jdbc;

import static dev.millpond.jdbc.CatalogTest.resets;
import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static java.sql.Connection.TRANSACTION_REPEATABLE_READ;
import static java.sql.Connection.TRANSACTION_SERIALIZABLE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.postgresql.PGConnection;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.jdbc.AutoSave;
import org.postgresql.util.PGobject;

/** An unwrapped PostgreSQL connection costs a reset only if it was used to reach the server. */
@Execution(CONCURRENT)
class UnwrapTest {
    private static final String SET = "SET app.tenant = 'a'";
    private static final String TENANT = "SELECT nullif(current_setting('app.tenant', true), '')";

    @ParameterizedTest
    @EnumSource(names = {"TCP", "TLS"})
    void registeringATypeCostsNoRoundTrip(Route route) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, route, relay.port());
            eventually(() -> {
                long before = relay.roundTrips();
                for (int borrow = 0; borrow < 3; borrow++) {
                    try (Connection connection = pool.getConnection()) {
                        connection.unwrap(PGConnection.class).addDataType("vector", PGobject.class);
                        connection.setAutoCommit(false);
                        execute(connection, insert(1));
                        connection.commit();
                    }
                }
                return relay.roundTrips() - before == 6;
            });
            assertThat(resets(pool)).isZero();
        }
    }

    @Test
    void whatChangedInTheDriverAloneIsPutBack() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            List<?> fresh;
            try (Connection connection = pool.getConnection()) {
                BaseConnection driver = connection.unwrap(BaseConnection.class);
                fresh = optionsOf(driver);
                driver.setPrepareThreshold(17);
                driver.setDefaultFetchSize(17);
                driver.setAutosave(AutoSave.ALWAYS);
                driver.setNetworkTimeout(Runnable::run, 17_000);
                driver.setHoldability(ResultSet.HOLD_CURSORS_OVER_COMMIT);
                driver.setTypeMap(Map.of("text", String.class));
                driver.setAutoCommit(false);
                execute(connection, insert(1));
            }
            try (Connection connection = pool.getConnection()) {
                BaseConnection driver = connection.unwrap(BaseConnection.class);
                assertThat(optionsOf(driver)).isEqualTo(fresh);
                driver.setReadOnly(true);
            }
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                execute(connection, insert(2));
                connection.commit();
            }
            assertThat(box.items()).containsExactly(2L);
            assertThat(resets(pool)).isZero();
        }
    }

    private static List<?> optionsOf(BaseConnection driver) throws SQLException {
        return Arrays.asList(
                driver.getPrepareThreshold(),
                driver.getDefaultFetchSize(),
                driver.getAutosave(),
                driver.getNetworkTimeout(),
                driver.getHoldability(),
                Map.copyOf(driver.getTypeMap()),
                driver.getAutoCommit());
    }

    @ParameterizedTest
    @EnumSource
    void whatIsSentThroughItIsUndone(Route route) throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1, route);
            try (Connection connection = pool.getConnection()) {
                BaseConnection driver = connection.unwrap(BaseConnection.class);
                query(connection, "SELECT 1");
                execute(driver, SET);
                driver.setTransactionIsolation(TRANSACTION_SERIALIZABLE);
                connection.unwrap(PGConnection.class);
            }
            for (int borrow = 0; borrow < 2; borrow++) {
                try (Connection connection = pool.getConnection()) {
                    connection.unwrap(PGConnection.class);
                    assertThat(query(connection, TENANT)).isNull();
                    assertThat(query(connection, box.isolationQuery())).isEqualTo("read committed");
                }
            }
            eventually(() -> pool.stats().idle() == 1);
            assertThat(resets(pool)).isEqualTo(route.isWatched() ? 1 : 3);
        }
    }

    @Test
    void theIsolationIsAskedForOnlyIfItMayHaveChanged() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            FaultRelay relay = box.relay();
            MillpondDataSource pool = box.pool(1, relay);
            for (boolean inSql : new boolean[] {false, true}) {
                try (Connection connection = pool.getConnection()) {
                    BaseConnection driver = connection.unwrap(BaseConnection.class);
                    connection.setTransactionIsolation(TRANSACTION_REPEATABLE_READ);
                    long before = relay.roundTrips();
                    assertThat(connection.getTransactionIsolation()).isEqualTo(TRANSACTION_REPEATABLE_READ);
                    assertThat(relay.roundTrips()).isEqualTo(before);
                    if (inSql) {
                        execute(connection, "SET default_transaction_isolation = serializable");
                    } else {
                        driver.setTransactionIsolation(TRANSACTION_SERIALIZABLE);
                    }
                    assertThat(connection.getTransactionIsolation()).isEqualTo(TRANSACTION_SERIALIZABLE);
                }
            }
        }
    }

    @Test
    void whatAParameterSendsWhileItIsBoundIsUndone() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection();
                    var select = connection.prepareStatement("SELECT ?")) {
                BaseConnection driver = connection.unwrap(BaseConnection.class);
                var value = new PGobject() {
                    @Override
                    public String getValue() {
                        assertThatNoException().isThrownBy(() -> execute(driver, SET));
                        return "a";
                    }
                };
                value.setType("text");
                select.setObject(1, value);
                assertThat(query(connection, TENANT)).isEqualTo("a");
            }
            assertThat(Sandbox.query(pool, TENANT)).isNull();
        }
    }

    @Test
    void anotherThreadIsSeenWhileTheBorrowerIsInACall() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection()) {
                BaseConnection driver = connection.unwrap(BaseConnection.class);
                var element = new Object() {
                    @Override
                    public String toString() {
                        assertThatNoException().isThrownBy(Caller.start(() -> execute(driver, SET))::succeeds);
                        return "a";
                    }
                };
                connection.createArrayOf("text", new Object[] {element});
                assertThat(query(connection, TENANT)).isEqualTo("a");
            }
            assertThat(Sandbox.query(pool, TENANT)).isNull();
        }
    }

    @Test
    void aTextThatIsAddedToTheDriversStatementIsUndone() throws Exception {
        try (var box = new Sandbox(Db.POSTGRESQL)) {
            MillpondDataSource pool = box.pool(1);
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.unwrap(BaseStatement.class).addBatch(SET);
                assertThat(statement.executeBatch()).hasSize(1);
            }
            assertThat(Sandbox.query(pool, TENANT)).isNull();
        }
    }
}
