package dev.millpond.jdbc;

import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.handle.Handles;
import dev.millpond.jdbc.internal.handle.PooledReads;
import dev.millpond.jdbc.internal.route.Reads;
import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.route.RoutedReads;
import dev.millpond.jdbc.internal.route.Router;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.pool.Pool;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** Turns the replica settings into a pool for each replica. */
final class ReplicaPools {
    private ReplicaPools() {}

    /** Lists are split at commas, which a URL may hold too. The errors show no URL, as it may hold a password. */
    static List<String> urls(List<String> pieces) {
        var urls = new ArrayList<String>();
        for (String given : pieces) {
            String piece = given.strip();
            if (piece.regionMatches(true, 0, "jdbc:", 0, 5)) {
                urls.add(piece);
            } else if (!piece.isEmpty()) {
                if (urls.isEmpty() || piece.contains("://")) {
                    throw new IllegalArgumentException(
                            "URL " + (urls.size() + 1) + " of replicaUrls does not begin with jdbc:");
                }
                urls.add(urls.removeLast() + "," + piece);
            }
        }
        if (Set.copyOf(urls).size() < urls.size()) {
            throw new IllegalArgumentException("replicaUrls has the same URL twice.");
        }
        return List.copyOf(urls);
    }

    static Replicas watch(MillpondConfig config, String name, Login primary) {
        return new Replicas(
                name,
                primary,
                Duration.ofMillis(config.getReplicaLag()),
                Duration.ofMillis(config.getValidationTimeout()),
                ReplicaPools::reads);
    }

    static void add(
            MillpondConfig config,
            Replicas replicas,
            List<Login> logins,
            Database primary,
            Consumer<Pool<?>> announce) {
        for (Login login : logins) {
            replicas.add(login, replica -> {
                Database database =
                        Startup.database(config, replica.name(), login, replica::admit, replica::withMeters, primary);
                announce.accept(database.pool);
                return Startup.router(config, database, replica::admit, announce);
            });
        }
    }

    private static Reads reads(Router router) throws SQLException {
        return router.hasLanes()
                ? new RoutedReads(router, router.lanes())
                : new PooledReads(new Handles(router.database, false, null, null));
    }
}
