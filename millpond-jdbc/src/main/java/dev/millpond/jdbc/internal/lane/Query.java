package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.sql.SqlTraits;

/** A text of SQL and what has been learned from running it. The learned fields are hints, so races on them are benign. */
final class Query {
    /** A query that keeps the server busier than this is slow. */
    static final long SLOW_NANOS = 5_000_000;

    /** So that three quick runs clear any reputation. */
    private static final long HIGHEST_COST = 60 * SLOW_NANOS;

    private static final int MANY_ROWS = 1_000;

    final String sql;
    final SqlTraits traits;

    /** The expected time on the server, without the round trip. */
    private volatile long cost;

    private volatile boolean large;
    private volatile boolean failing;

    // Kept by the Backlog, under its lock: how often it has waited there, and when it may next try a quick lane.
    int waits;
    long nextTrial = System.nanoTime();

    Query(String sql, SqlTraits traits) {
        this.sql = sql;
        this.traits = traits;
    }

    long cost() {
        return cost;
    }

    boolean isSlow() {
        return cost > SLOW_NANOS;
    }

    boolean goesAlone() {
        return cost > SLOW_NANOS / 2 || large || failing;
    }

    /** Learns from a call that held only this query, once. */
    void ranAlone(long nanos) {
        long before = cost;
        cost = nanos < before ? Math.max(nanos, before / 4) : Math.min((before + nanos) / 2, HIGHEST_COST);
    }

    /** Learns from its share of a batch. That may be another's time, so at worst it is next measured alone. */
    void ranInBatch(long nanos) {
        if (!isSlow()) {
            ranAlone(Math.min(nanos, SLOW_NANOS));
        }
    }

    /** Learns from a call that is still running. */
    void overran(long nanos) {
        cost = Math.clamp(nanos, cost, HIGHEST_COST);
    }

    void failed() {
        failing = true;
    }

    void returned(int rows) {
        // Every caller comes through here, so write only on a change.
        if (failing || large != rows > MANY_ROWS) {
            failing = false;
            large = rows > MANY_ROWS;
        }
    }
}
