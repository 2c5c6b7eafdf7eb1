package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CrowdTest {
    @ParameterizedTest
    @EnumSource
    void eachOfManyCoroutinesGetsItsOwnAnswerFromTwoConnections(Db db) throws Exception {
        for (boolean sharing : new boolean[] {false, true}) {
            try (MillpondDataSource pool = db.pool(2);
                    var coroutines = Executors.newVirtualThreadPerTaskExecutor()) {
                pool.setConnectionSharing(sharing);
                var sums = new ArrayList<Future<Integer>>();
                for (int i = 0; i < 1024; i++) {
                    int number = i;
                    sums.add(coroutines.submit(() -> sum(pool, number, 1_000_000)));
                }
                for (int i = 0; i < sums.size(); i++) {
                    assertThat(sums.get(i).get()).isEqualTo(i + 1_000_000);
                }
                assertThat(pool.stats().opened()).isBetween(1L, 2L);
                assertThat(pool.stats().active()).isZero();
            }
        }
    }

    private static int sum(MillpondDataSource pool, int a, int b) throws SQLException {
        try (Connection connection = pool.getConnection();
                PreparedStatement statement = connection.prepareStatement("SELECT ? + ?")) {
            statement.setInt(1, a);
            statement.setInt(2, b);
            try (ResultSet row = statement.executeQuery()) {
                row.next();
                return row.getInt(1);
            }
        }
    }
}
