package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.route.Replica;
import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.route.Router;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.sql.Syntax;
import dev.millpond.pool.PoolException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;

/** Hands out the logical connections of one pool, and keeps what they learn together. */
public final class Handles {
    public final Database database;
    final boolean sharing;

    /** Null if it is off. */
    final @Nullable Pipelining pipelining;

    /** See {@link Reservation}. */
    volatile boolean reserves;
    /** When a transaction that may write last stalled the pool. */
    volatile long stalledAt = System.nanoTime() - Reservation.OFTEN;

    final IdHabits ids = new IdHabits();
    final Lingerers lingerers;

    /** Null without replicas. */
    final @Nullable Placement placement;
    /** Null for the primary. */
    final @Nullable Replica replica;

    /** With a router, plain reads are pipelined. */
    public Handles(Database database, boolean sharing, @Nullable Router router, @Nullable Replicas replicas) {
        this.pipelining = router == null ? null : new Pipelining(router);
        this.database = database;
        this.sharing = sharing;
        this.lingerers = new Lingerers(database.background);
        this.replica = null;
        this.placement = replicas == null ? null : new Placement(replicas, this);
    }

    /** For the connections of {@code primary} while they are on a replica. */
    Handles(Handles primary, Placement placement, Replica replica) {
        this.pipelining = primary.pipelining == null ? null : new Pipelining(replica.router);
        this.database = replica.router.database;
        this.sharing = primary.sharing;
        this.lingerers = primary.lingerers;
        this.replica = replica;
        this.placement = placement;
    }

    public Connection open() throws SQLException {
        var handle = new ConnectionHandle(this);
        // With replicas the server is not known yet. But only a first login shows which settings can wait.
        if (!sharing && (placement == null || !database.defersState())) {
            handle.attachFirst();
        } else if (database.pool.isClosed()) {
            throw Errors.poolClosed(database.pool.name());
        }
        return handle;
    }

    /** Whether a connection may be given out with no session. */
    boolean borrowsLate() {
        return sharing || placement != null;
    }

    /** The error for a borrow that the pool refused. */
    SQLException refusal(PoolException refusal) {
        Syntax syntax = database.login.profile().syntax();
        boolean wouldHelp = refusal instanceof PoolException.Timeout
                && pipelining == null
                && refusal.getCause() == null
                && (syntax == Syntax.POSTGRESQL || syntax == Syntax.MYSQL)
                && !database.pool.isSuspended()
                && database.isHeldForPlainReads();
        return wouldHelp
                ? new SQLTransientConnectionException(
                        refusal.getMessage() + "\nMost holders have done nothing but plain reads."
                                + " With pipelining=true those would not keep others waiting.",
                        "08001")
                : Database.toSql(refusal);
    }
}
