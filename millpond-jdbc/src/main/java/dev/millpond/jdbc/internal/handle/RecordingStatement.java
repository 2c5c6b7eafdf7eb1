package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Parameter;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Passes a statement's options, parameters and batch to the driver, and into its {@link Replay}. */
abstract class RecordingStatement<S extends Statement> extends StatementLink<S> {
    private static final int SMALL_VALUE = 64 * 1024;

    /** The texts of a plain statement's batch. */
    @Nullable
    List<String> batchSql;

    RecordingStatement(Link link, @Nullable String preparedSql, Recipe<S> recipe) {
        super(link, preparedSql, recipe);
    }

    final Replay<S> replay() {
        Replay<S> known = replay;
        if (known == null) {
            known = new Replay<>();
            replay = known;
        }
        return known;
    }

    final void option(String name, @Nullable Object value, Call<S> call) throws SQLException {
        lock();
        try {
            tell(call, false);
            replay().option(name, value, call);
            noteCall(name);
            keepOutOfCache();
        } finally {
            unlock();
        }
    }

    /** The value of an option, which with pipelining takes a session only the first time that anyone asks. */
    final Number limit(String setter, Query<S, Number> ask) throws SQLException {
        if (current() != null
                || !(link.handles.pipelining instanceof Pipelining pipelining)
                || !pipelining.hasLanes()) {
            return ask.run(raw());
        }
        Object set = replay == null ? null : replay.option(setter);
        if (set != null) {
            return set instanceof Number number && number.longValue() >= 0 ? number : ask.run(raw());
        }
        return pipelining.constant(setter, () -> ask.run(raw()));
    }

    /** What the record of a parameter keeps: a copy, unless that is too large to be worth having. */
    final <V extends @Nullable Object> V kept(V value) {
        if (value instanceof Float || value instanceof Double) {
            replay().hasFloats = true;
        }
        return isTooLarge(value) ? value : Values.copy(value);
    }

    final boolean isKept(@Nullable Object value) {
        if (!Values.isRepeatable(value)) {
            replay().hasStreams = true;
            return false;
        }
        return !isTooLarge(value);
    }

    /** Inside a transaction nothing is ever bound again, so only a copy that costs next to nothing is made. */
    private boolean isTooLarge(@Nullable Object value) {
        return value instanceof byte[] bytes
                && bytes.length > SMALL_VALUE
                && (!link.wanted.autoCommit() || !replay().affords(bytes.length));
    }

    final void parameter(int index, boolean repeatable, long size, Parameter<S> value) throws SQLException {
        lock();
        try {
            bind(value, index, repeatable);
            replay().parameter(index, size, repeatable ? value : null);
        } finally {
            unlock();
        }
    }

    final void parameter(String name, boolean repeatable, long size, Parameter<S> value) throws SQLException {
        lock();
        try {
            bind(value, 0, repeatable);
            replay().parameter(name, size, repeatable ? value : null);
        } finally {
            unlock();
        }
    }

    private void bind(Parameter<S> value, int index, boolean repeatable) throws SQLException {
        if (repeatable) {
            tell(statement -> value.bind(statement, index), false);
        } else {
            tell(statement -> bindCallersObject(value, statement, index), true);
        }
    }

    private void bindCallersObject(Parameter<S> value, S statement, int index) throws SQLException {
        link.mark(Link.BINDING, true);
        try {
            value.bind(statement, index);
        } finally {
            link.mark(Link.BINDING, false);
        }
    }

    /** Adds to the driver's batch, and returns whether the record is to have a copy. */
    final boolean addToBatch(Call<S> add, long size) throws SQLException {
        // In a transaction only a move from a replica to the primary can need one.
        boolean copied = replay().affords(size)
                && (link.handles.replica != null || link.session == null || !link.session.inTransaction());
        if (!copied) {
            // While the rows so far can still be bound there.
            link.seekPrimary();
        }
        tell(add, !copied && current() == null);
        if (!copied) {
            replay().spendBatch();
        }
        return copied;
    }

    /** Makes the call now if there is a physical statement. If there is none, only a call that {@code must} be. */
    final void tell(Call<S> call, boolean must) throws SQLException {
        try {
            if (must) {
                link.seekPrimary();
                // What cannot be bound twice should not be bound to a session that is already dead.
                link.ready();
            }
            S target = must ? raw() : current();
            if (target != null) {
                try {
                    call.run(target);
                } catch (SQLException e) {
                    if (must || on == null || !on.isLostBy(e, true)) {
                        throw e;
                    }
                    link.swap(on, e, true);
                }
            }
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    final void addBatchSql(String sql) {
        if (batchSql == null) {
            batchSql = new ArrayList<>();
        }
        batchSql.add(sql);
    }
}
