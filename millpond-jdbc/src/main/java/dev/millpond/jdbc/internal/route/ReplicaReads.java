package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.FallbackReason;
import dev.millpond.jdbc.RowMapper;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.io.InputStream;
import java.io.Reader;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** {@code read} on a replica that is fresh enough, and on the primary if there is none or that one fails. */
public record ReplicaReads(Replicas replicas, Database database, Reads primary) implements Reads {
    @Override
    public <T extends @Nullable Object> List<T> read(
            String sql, @Nullable Object[] parameters, long timeout, RowMapper<T> mapper, boolean single)
            throws SQLException {
        long began = System.nanoTime();
        if (!(database.classifier() instanceof SqlClassifier classifier)) {
            replicas.fellBack(FallbackReason.UNAVAILABLE);
        } else if (choose(sql, classifier.classify(sql), parameters, timeout) instanceof Replica replica) {
            var watched = new Watched<>(mapper);
            replica.countRead();
            try {
                return replica.sessions.reads().read(sql, parameters, left(timeout, began), watched, single);
            } catch (SQLException e) {
                if (watched.called || e instanceof SQLTimeoutException || !replica.mayRunElsewhere(e, began)) {
                    throw e;
                }
                replicas.fellBack(FallbackReason.FAILED);
            }
        }
        return primary.read(sql, parameters, left(timeout, began), mapper, single);
    }

    @Override
    public void close() {
        primary.close();
    }

    private @Nullable Replica choose(String sql, SqlTraits traits, @Nullable Object[] parameters, long timeout)
            throws SQLException {
        // No timeout bounds a lookup.
        boolean mustLookUpInTime = traits.isProvisional() && timeout != 0;
        if (!traits.needsPrimary() && !mustLookUpInTime && !hasStream(parameters) && servesIsolation()) {
            if (!(replicas.choose(timeout == 0 ? Long.MAX_VALUE : timeout / 2) instanceof Replica replica)) {
                return null;
            }
            SqlTraits judged = EarlyLookup.judge(replica.router.database, sql, traits);
            if (!judged.needsPrimary() && !judged.isProvisional()) {
                return replica;
            }
        }
        replicas.fellBack(FallbackReason.STATEMENT);
        return null;
    }

    private boolean servesIsolation() {
        return !(database.initial(Setting.ISOLATION) instanceof Integer level)
                || database.login.profile().replicaServes(level);
    }

    private static boolean hasStream(@Nullable Object[] parameters) {
        for (Object value : parameters) {
            if (value instanceof InputStream || value instanceof Reader) {
                return true;
            }
        }
        return false;
    }

    private static long left(long timeout, long began) {
        return timeout == 0 ? 0 : Math.max(1, timeout - (System.nanoTime() - began));
    }

    /** Once a mapper has run, the caller has seen something, and the error may be the mapper's own. */
    private static final class Watched<T extends @Nullable Object> implements RowMapper<T> {
        private final RowMapper<T> mapper;
        boolean called;

        Watched(RowMapper<T> mapper) {
            this.mapper = mapper;
        }

        @Override
        public T map(ResultSet row) throws SQLException {
            called = true;
            return mapper.map(row);
        }
    }
}
