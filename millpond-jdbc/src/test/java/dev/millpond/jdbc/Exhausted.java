package dev.millpond.jdbc;

import static dev.millpond.jdbc.Sandbox.eventually;

import java.sql.Connection;
import java.sql.SQLException;

/** A pipelining pool whose one session a test can take away, so that only the lanes are left to answer. */
final class Exhausted {
    final MillpondDataSource pool;
    private Connection holder;

    Exhausted(MillpondDataSource pool) {
        this.pool = pool;
        pool.setMaximumPoolSize(1);
        pool.setPipelining(true);
    }

    /** Runs the reads until the pool knows them as quick and has a lane, and leaves its session taken. */
    void learn(Caller.Work reads) throws Exception {
        for (int attempt = 0; attempt < 200; attempt++) {
            release();
            reads.run();
            hold();
            long before = count(ReadRoute.BATCHED);
            Caller caller = Caller.start(reads);
            eventually(() -> !caller.thread.isAlive() || pool.stats().waiting() > 0);
            if (!caller.thread.isAlive() && count(ReadRoute.BATCHED) > before) {
                caller.succeeds();
                return;
            }
            release();
            caller.succeeds();
        }
        throw new AssertionError("The reads were never batched: " + pool.readRoutes());
    }

    /** Runs work that has to wait for the session, and gives that back once it does. */
    void needsSession(Caller.Work work) throws Exception {
        Caller caller = Caller.start(work);
        eventually(() -> pool.stats().waiting() > 0 || !caller.thread.isAlive());
        if (!caller.thread.isAlive()) {
            caller.succeeds();
            throw new AssertionError("It did without a session: " + pool.readRoutes());
        }
        release();
        caller.succeeds();
        hold();
    }

    /** A savepoint takes the session, and changes nothing in it. */
    void hold() throws SQLException {
        holder = pool.getConnection();
        holder.setAutoCommit(false);
        holder.setSavepoint();
    }

    void release() throws SQLException {
        if (holder != null) {
            holder.close();
            holder = null;
        }
    }

    long count(ReadRoute route) {
        return pool.readRoutes().getOrDefault(route, 0L);
    }
}
