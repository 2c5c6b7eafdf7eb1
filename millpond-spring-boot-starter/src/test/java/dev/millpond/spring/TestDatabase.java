package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.jdbc.PinReason;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.SqlServer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;

/** The shared servers, with a table that gains a row at each login and each session reset. */
public enum TestDatabase {
    POSTGRESQL,
    MARIADB;

    /** As {@code connectionInitSql}, which the pool runs on just those occasions. */
    public static final String RECORD_START = "INSERT INTO session_starts VALUES (1)";

    public SqlServer server() {
        return this == POSTGRESQL ? PostgresServer.shared() : MariaDbServer.shared();
    }

    public void prepare() {
        server().execute("CREATE TABLE IF NOT EXISTS session_starts (n int)");
    }

    public MillpondDataSource pool(int size, boolean sharing) {
        prepare();
        var pool = new MillpondDataSource();
        pool.setJdbcUrl(server().url());
        pool.setUsername(server().user());
        pool.setPassword(server().password());
        pool.setMaximumPoolSize(size);
        pool.setConnectionSharing(sharing);
        pool.setConnectionInitSql(RECORD_START);
        return pool;
    }

    /** What a pool has had to do beyond lending. */
    public record Upkeep(long logins, long loginsAndResets, Map<PinReason, Long> pins) {}

    /** Waits until every connection is open, back and clean. */
    public Upkeep upkeep(MillpondDataSource pool) throws SQLException {
        pool.fill();
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .untilAsserted(() -> assertThat(pool.stats().idle()).isEqualTo(pool.getMaximumPoolSize()));
        return new Upkeep(
                pool.stats().opened(), server().queryLong("SELECT count(*) FROM session_starts"), pool.pins());
    }
}
