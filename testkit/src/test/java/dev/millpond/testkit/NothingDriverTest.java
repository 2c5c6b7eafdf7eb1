package dev.millpond.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import org.junit.jupiter.api.Test;

class NothingDriverTest {
    @Test
    void remembersSettingsAndAnswersWithOneRow() throws SQLException {
        try (Connection connection = DriverManager.getConnection(NothingDriver.URL);
                PreparedStatement statement = connection.prepareStatement("anything");
                ResultSet rows = statement.executeQuery()) {
            connection.setAutoCommit(false);
            assertThat(connection.getAutoCommit()).isFalse();
            assertThat(connection.getMetaData().getDatabaseProductName()).isEqualTo("Nothing");
            assertThat(rows.next()).isTrue();
            assertThat(rows.getLong(1)).isZero();
            assertThat(rows.next()).isFalse();
            assertThat(rows.getStatement().getConnection()).isSameAs(connection);
        }
    }

    @Test
    void aScriptHearsEveryCallAndCanFailIt() throws SQLException {
        var calls = new ArrayList<String>();
        try (var database = NothingDriver.script(call -> {
            calls.add(call);
            if (call.equals("Statement.execute")) {
                throw new SQLException("scripted");
            }
        })) {
            try (Connection connection = DriverManager.getConnection(database.url())) {
                assertThatThrownBy(() -> connection.createStatement().execute("x"))
                        .hasMessage("scripted");
                assertThat(database.openConnections()).isEqualTo(1);
            }
            assertThat(database.openConnections()).isZero();
            assertThat(calls)
                    .containsExactly(
                            "Driver.connect", "Connection.createStatement", "Statement.execute", "Connection.close");
        }
    }
}
