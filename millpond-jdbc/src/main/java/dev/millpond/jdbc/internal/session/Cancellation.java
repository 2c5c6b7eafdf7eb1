package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.pool.WatchedSocket;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Stops one session's query on the server. A cancel travels on another connection and hits whatever the session is
 * running when it arrives, so nothing new is sent while one is on its way.
 */
public final class Cancellation implements WatchedSocket.Canceller {
    /** With the socket's growing pauses, about three seconds. Then the connection is given up. */
    private static final int ATTEMPTS = 6;

    private final Dialect dialect;
    private final Sockets sockets;
    private final Wire wire;
    private final Semaphore logins;
    private final Duration timeout;
    private final Semaphore idle = new Semaphore(1);

    @Nullable
    Statement running;
    /** Gives a call that began on an interrupted thread, which is often a clean-up, a moment to finish. */
    boolean patient;
    /** Whether an interrupt has asked for the current call to stop. */
    boolean requested;

    Cancellation(Dialect dialect, Sockets sockets, Wire wire, Semaphore logins, Duration timeout) {
        this.dialect = dialect;
        this.sockets = sockets;
        this.wire = wire;
        this.logins = logins;
        this.timeout = timeout;
    }

    /** Repeated, because a server ignores a cancel that arrives before the query has started. */
    @Override
    public boolean cancel(int attempt) {
        if (attempt < ATTEMPTS && (attempt > 0 || !patient) && idle.tryAcquire()) {
            requested = true;
            Thread.ofVirtual().name("millpond-cancel").start(() -> {
                try {
                    now();
                } finally {
                    idle.release();
                }
            });
        }
        return attempt < ATTEMPTS;
    }

    /** A caller's own {@code Statement.cancel()}, which does nothing once the session is no longer the caller's. */
    public void cancel(Statement statement, BooleanSupplier stillHeld) throws SQLException {
        idle.acquireUninterruptibly();
        try {
            if (stillHeld.getAsBoolean()) {
                sockets.within(() -> {
                    statement.cancel();
                    return true;
                });
            }
        } finally {
            idle.release();
        }
    }

    /** Sends a cancel and waits for it. One that hangs could still hit a later statement, so it costs the connection. */
    public void now() {
        Statement statement = running;
        var mayArrive = new AtomicBoolean();
        Thread sender = Thread.ofVirtual().name("millpond-cancel").start(() -> send(statement, mayArrive));
        try {
            if (sender.join(timeout)) {
                return;
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        boolean underWay = mayArrive.getAndSet(true);
        sender.interrupt();
        if (underWay) {
            wire.cut();
        }
    }

    private void send(@Nullable Statement statement, AtomicBoolean mayArrive) {
        boolean logsIn = dialect.cancelLogsIn();
        try {
            if (logsIn) {
                logins.acquire();
            }
            try {
                if (mayArrive.compareAndSet(false, true)) {
                    sockets.within(() -> {
                        dialect.cancel(statement);
                        return true;
                    });
                }
            } finally {
                if (logsIn) {
                    logins.release();
                }
            }
        } catch (SQLException | InterruptedException | RuntimeException e) {
            Database.LOG.log(Level.DEBUG, "A query could not be cancelled.", e);
        }
    }

    public void awaitIdle() {
        if (idle.availablePermits() == 0) {
            idle.acquireUninterruptibly();
            idle.release();
        }
    }
}
