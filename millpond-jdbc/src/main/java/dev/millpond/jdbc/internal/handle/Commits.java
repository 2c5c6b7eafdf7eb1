package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.route.Replicas;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Tells the replicas when a connection may have committed on the primary, so that later reads wait for that. */
final class Commits {
    private final Replicas replicas;

    Commits(Replicas replicas) {
        this.replicas = replicas;
    }

    void afterStatement(StatementLink<?> statement, String sql) {
        Link link = statement.link;
        if (link.handles.replica == null
                && link.session instanceof Session held
                && held.dialect.streamsResults()
                && mayStream(statement.physical)
                && mayWrite(held.classifier.classify(sql))) {
            // Rows are read without the lock, so no call of the pool's marks the moment of its commit.
            link.history().streamsWrite = true;
            replicas.writesUnseen(new Streaming(link));
        }
    }

    private static boolean mayStream(@Nullable Statement physical) {
        try {
            return physical != null && physical.getFetchSize() != 0;
        } catch (SQLException unknown) {
            return true;
        }
    }

    private static boolean mayWrite(SqlTraits traits) {
        return traits.writes() || traits.isProvisional();
    }

    /** At the end of an outermost call. */
    void noteEndOfStream(Link link) {
        if (link.historyIfAny() instanceof History history && history.streamsWrite && link.holdingChildren == 0) {
            history.streamsWrite = false;
            replicas.writesSeen(new Streaming(link));
        }
    }

    void mayHaveCommitted(Link link) {
        if (link.handles.replica == null && link.session != null) {
            replicas.wrote();
        }
    }

    /** The caller has one of the driver's own objects. */
    void unwrapped(Link link) {
        if (link.handles.replica == null) {
            replicas.writesUnseen(new Unwrapped(link));
        }
    }

    // Records, so that one connection counts once for each reason. At the latest, each has finished when it is closed.

    private record Streaming(Link link) implements BooleanSupplier {
        @Override
        public boolean getAsBoolean() {
            return link.closed;
        }
    }

    private record Unwrapped(Link link) implements BooleanSupplier {
        @Override
        public boolean getAsBoolean() {
            return link.closed;
        }
    }
}
