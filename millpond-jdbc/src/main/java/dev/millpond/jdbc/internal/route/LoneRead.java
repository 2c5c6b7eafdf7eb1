package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.OutcomeUnknownException;
import dev.millpond.jdbc.internal.driver.Pipeline;
import dev.millpond.jdbc.internal.driver.Request;
import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Cancellation;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.session.Transactions;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One run of a {@code read} by itself, on its caller's thread, from having a connection to giving that back. */
final class LoneRead implements AutoCloseable {
    private final Borrowed loan;
    private final Standby standby;
    private @Nullable PreparedStatement statement;
    private @Nullable ResultSet rows;
    private @Nullable SQLException lostBy;
    private boolean sent;
    private boolean cancelled;
    private boolean closed;

    /** False while the driver may be in the middle of something. */
    private boolean sound;

    long elapsed;
    long bytes;

    /** The read's own failure, as against the loss of its connection. */
    static final class Failed extends Exception {
        private static final long serialVersionUID = 1;

        final SQLException failure;
        final boolean late;

        Failed(SQLException failure, boolean late) {
            super(null, null, false, false);
            this.failure = failure;
            this.late = late;
        }
    }

    LoneRead(Borrowed loan, Standby standby) {
        this.loan = loan;
        this.standby = standby;
    }

    Session session() throws SQLException {
        return loan.session();
    }

    /**
     * Returns false if the connection was lost.
     *
     * @param current whether the connection is on the right server
     * @param timeout in nanoseconds, or zero for none
     */
    boolean run(Request request, boolean current, boolean mayPing, long timeout) throws SQLException, Failed {
        Session session = loan.session();
        if (!current || session.isDemoted()) {
            return false;
        }
        Cancellation.Deadline deadline = timeout == 0 ? null : session.cancellation.after(timeout);
        Cancellation.Phase phase;
        SQLException failure = null;
        boolean alive = true;
        try {
            alive = session.seemsAlive(mayPing);
            if (alive) {
                execute(session, request);
            }
        } catch (SQLException e) {
            failure = e;
        } finally {
            phase = deadline == null ? Cancellation.Phase.RUNNING : deadline.end();
        }
        boolean lost =
                !alive || phase == Cancellation.Phase.CUT || (failure != null && session.isLostBy(failure, true));
        boolean late = phase != Cancellation.Phase.RUNNING;
        boolean interrupted = Thread.currentThread().isInterrupted();
        sound = !lost;
        if (lost) {
            lostBy = failure;
            if (late || interrupted) {
                session.abandonQuery();
            }
            loan.discard(!late && !interrupted);
        }
        // The rows of a cancelled query are not used, because MySQL's SLEEP() answers a cancel with one.
        if (interrupted && (lost || failure != null || cancelled)) {
            var interrupt = new InterruptedException("The thread was interrupted during a read.");
            interrupt.initCause(failure);
            throw Database.toSql(interrupt);
        }
        if (late || (failure != null && !lost)) {
            throw new Failed(failure != null ? failure : new SQLException("The query was cancelled."), late);
        }
        return !lost;
    }

    private void execute(Session session, Request request) throws SQLException {
        if (!session.has(State.PRISTINE)) {
            session.apply(State.PRISTINE);
        }
        String sql = request.sql();
        SqlTraits traits = session.classifier.classify(sql);
        boolean plain = traits.sharesBatch();
        Pipeline pipeline = session.dialect.pipeline();
        PreparedStatement prepared = session.raw.prepareStatement(sql);
        statement = prepared;
        // A default from the URL would leave rows on the wire.
        prepared.setFetchSize(0);
        request.bind(prepared, 0);
        session.runOwn(() -> {
            if (pipeline != null) {
                pipeline.beginAlone(plain);
            }
            return true;
        });
        long bytesBefore = session.bytesReceived();
        long started = System.nanoTime();
        sent = true;
        session.begin(prepared, sql, traits, false);
        try {
            rows = Transactions.runIsolated(session, prepared, sql, traits, prepared::executeQuery);
        } finally {
            cancelled = session.end(rows != null);
            elapsed = System.nanoTime() - started;
            if (pipeline != null && !session.raw.isClosed()) {
                // A cancel that is still on its way must not hit what ends the transaction.
                session.cancellation.awaitIdle();
                session.runOwn(() -> {
                    pipeline.endAlone(plain, rows != null);
                    return true;
                });
            }
        }
        bytes = bytesBefore < 0 && pipeline != null ? pipeline.sizeOf(rows()) : session.bytesReceived() - bytesBefore;
    }

    boolean wasSent() {
        return sent;
    }

    /** The error for a read that is not to go again after losing its connection. */
    SQLException loss(boolean repeatable) {
        SQLException cause = Objects.requireNonNull(lostBy);
        return repeatable
                ? cause
                : new OutcomeUnknownException(
                        "Outcome unknown: the connection was lost during a read that is more than a plain query, so it"
                                + " was not sent again. Cause: " + cause.getMessage(),
                        cause);
    }

    ResultSet rows() {
        return Objects.requireNonNull(rows);
    }

    /** The rows. The connection goes back now if they can do without it. */
    ResultSet detach() throws SQLException {
        Pipeline pipeline = loan.session().dialect.pipeline();
        ResultSet detached = pipeline == null ? null : pipeline.detach(Objects.requireNonNull(statement), rows());
        if (detached == null) {
            return rows();
        }
        close();
        return detached;
    }

    @Override
    public void close() {
        if (closed) {
            return;
        }
        closed = true;
        try {
            if (sound && statement != null) {
                sound = false;
                loan.session().dialect.close(statement);
                sound = true;
            }
        } catch (SQLException e) {
            // It is not sound, and that is all that matters.
        } finally {
            try {
                if (!sound) {
                    loan.discard(false);
                }
            } finally {
                standby.release(loan);
            }
        }
    }
}
