package dev.millpond.jdbc;

import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.handle.Handles;
import dev.millpond.jdbc.internal.handle.PooledReads;
import dev.millpond.jdbc.internal.handle.Preload;
import dev.millpond.jdbc.internal.lane.Lanes;
import dev.millpond.jdbc.internal.route.Reads;
import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.route.ReplicaReads;
import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.route.RoutedReads;
import dev.millpond.jdbc.internal.route.Router;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.pool.Pool;
import java.sql.SQLException;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The parts of a data source that has started: its pool, its lanes and its replicas. */
final class Running {
    final Database database;
    final Handles handles;
    final FirstLogin firstLogin;
    final @Nullable Replicas replicas;

    private final Router router;

    /** Opens nothing yet. {@code announce} hears of each pool as it is made. */
    Running(MillpondConfig config, Supplier<String> name, Consumer<Pool<?>> announce) throws SQLException {
        Startup.validate(config);
        Login login = Logins.of(config);
        List<Login> replicaLogins = Logins.ofReplicas(config);
        replicas = replicaLogins.isEmpty() ? null : ReplicaPools.watch(config, name.get(), login);
        database = replicas == null
                ? Startup.database(config, name.get(), login, unused -> {}, pool -> pool, null)
                : Startup.database(config, name.get(), login, replicas::loggedIn, replicas::withMeters, null);
        firstLogin = new FirstLogin(config, database);
        announce.accept(database.pool);
        router = Startup.router(config, database, unused -> {}, announce);
        if (replicas != null) {
            ReplicaPools.add(config, replicas, replicaLogins, database, announce);
        }
        boolean pipelining = config.isPipelining();
        handles =
                new Handles(database, config.isConnectionSharing() || pipelining, pipelining ? router : null, replicas);
    }

    void start() {
        if (replicas != null) {
            replicas.start();
        }
        Preload.once(database.login.profile().syntax());
    }

    void resize(int minimumIdle, int maximumSize) {
        database.resize(minimumIdle, maximumSize);
        if (replicas != null) {
            replicas.all().forEach(replica -> replica.resize(minimumIdle, maximumSize));
        }
    }

    /** Null where the driver has none. It may wait for a login, within the timeout of the read that asks. */
    @Nullable
    Lanes lanes(String sql, long timeout) throws SQLException {
        long began = System.nanoTime();
        if (!firstLogin.await(timeout)) {
            throw Reads.late(database, timeout, sql, firstLogin.lastFailure);
        }
        if (database.classifier() == null && database.login.profile().syntax() == Syntax.UNKNOWN) {
            // Only a login shows which driver a data source or a wrapper has.
            var loan = new Borrowed(database);
            try {
                loan.take(Math.clamp(timeout - (System.nanoTime() - began), 0, router.connectionTimeout()));
            } catch (SQLException e) {
                throw System.nanoTime() - began >= timeout ? Reads.late(database, timeout, sql, e) : e;
            }
            loan.release();
        }
        return router.hasLanes() ? router.lanes() : null;
    }

    Reads newReads(@Nullable Lanes lanes) {
        Reads onPrimary = lanes != null ? new RoutedReads(router, lanes) : new PooledReads(handles);
        return replicas == null ? onPrimary : new ReplicaReads(replicas, database, onPrimary);
    }

    Map<ReadRoute, Long> readRoutes() {
        var counts = new EnumMap<ReadRoute, Long>(ReadRoute.class);
        counts.putAll(router.routes());
        for (Replica replica : replicas == null ? List.<Replica>of() : replicas.all()) {
            replica.router.routes().forEach((route, count) -> counts.merge(route, count, Long::sum));
        }
        return counts;
    }

    /** All parts share the one grace period. */
    void close(Duration grace, @Nullable Reads reads) {
        long started = System.nanoTime();
        database.close(grace);
        if (reads != null) {
            reads.close();
        }
        Duration left = grace.minusNanos(System.nanoTime() - started);
        router.close(left.isNegative() ? Duration.ZERO : left);
        if (replicas != null) {
            replicas.close(grace.minusNanos(System.nanoTime() - started));
        }
    }
}
