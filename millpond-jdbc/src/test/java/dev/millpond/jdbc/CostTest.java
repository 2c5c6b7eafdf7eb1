package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Everyday units of work need no login that HikariCP does not need, and no more round trips than each allows. A relay
 * counts all that the pool sends, so resets in the background count too. {@code -Dmillpond.costs} prints the counts.
 */
class CostTest {
    /** More than it takes pgjdbc to prepare a statement on the server. */
    private static final int BORROWS = 6;
    /** A round is repeated if it met what is paid only now and then, such as a look at the catalog or an idle check. */
    private static final int ROUNDS = 5;

    private record Cost(long trips, long logins) {
        boolean isWithin(Cost peer, int extraTrips) {
            // One more in all, since a reset can fall into the round after its borrow.
            return logins <= peer.logins && trips <= peer.trips + (long) extraTrips * BORROWS + 1;
        }

        @Override
        public String toString() {
            return "%.1f trips and %.1f logins".formatted((double) trips / BORROWS, (double) logins / BORROWS);
        }
    }

    private record Counted(DataSource pool, FaultRelay relay) {
        Cost round(UnitOfWork unit) throws Exception {
            long trips = relay.roundTrips();
            int logins = relay.acceptedFlows();
            for (int i = 0; i < BORROWS; i++) {
                try (Connection connection = pool.getConnection()) {
                    unit.work().run(connection, i % 2);
                }
            }
            return new Cost(relay.roundTrips() - trips, relay.acceptedFlows() - logins);
        }
    }

    static Stream<Arguments> setups() {
        return Stream.of(Db.POSTGRESQL, Db.MARIADB, Db.MYSQL)
                .flatMap(db -> Stream.of(Way.values()).map(way -> Arguments.of(db, way)));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("setups")
    void aUnitOfWorkCostsNoMoreThanOnHikariCp(Db db, Way way) throws Exception {
        List<String> dearer = new ArrayList<>();
        try (var box = new Sandbox(db)) {
            List<UnitOfWork> units = UnitOfWork.in(box, way);
            Counted hikari = hikari(box, way);
            Counted millpond = millpond(box, way);
            for (UnitOfWork unit : units) {
                hikari.round(unit);
                Cost peer = hikari.round(unit);
                millpond.round(unit);
                Cost ours = millpond.round(unit);
                for (int round = 1; round < ROUNDS && !ours.isWithin(peer, unit.extraTrips()); round++) {
                    ours = millpond.round(unit);
                }
                String line = "%n%s %s, %s: %s, HikariCP %s".formatted(db, way, unit.name(), ours, peer);
                if (System.getProperty("millpond.costs") != null) {
                    System.out.print(line);
                }
                assertThat(ours.trips()).as(line).isPositive();
                if (!ours.isWithin(peer, unit.extraTrips())) {
                    dearer.add(line);
                }
            }
        }
        assertThat(dearer).isEmpty();
    }

    private static Counted millpond(Sandbox box, Way way) throws SQLException {
        FaultRelay relay = relay(box);
        if (way == Way.OWN_DATA_SOURCE) {
            return new Counted(box.pool(1, Route.WRAPPED_DATA_SOURCE, relay.port()), relay);
        }
        MillpondDataSource pool = box.pool(1);
        pool.setJdbcUrl(way.url(box.db, box.url(relay.port())));
        return new Counted(pool, relay);
    }

    private static Counted hikari(Sandbox box, Way way) throws SQLException {
        FaultRelay relay = relay(box);
        String url = way.url(box.db, box.url(relay.port()));
        var pool = box.own(new HikariDataSource());
        if (way == Way.OWN_DATA_SOURCE) {
            pool.setDataSource(Route.dataSource(box.db, url));
        } else {
            pool.setJdbcUrl(url);
        }
        pool.setUsername(box.name);
        pool.setPassword(box.password);
        pool.setMaximumPoolSize(1);
        return new Counted(pool, relay);
    }

    /** With a delay, so that requests which do not wait for each other's replies count as one trip. */
    private static FaultRelay relay(Sandbox box) {
        FaultRelay relay = box.relay();
        relay.delay(Duration.ofMillis(1));
        return relay;
    }
}
