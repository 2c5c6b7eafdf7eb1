package dev.millpond.cli;

/**
 * What one pool size achieved. The names are also those of the JSON report.
 *
 * @param connectionsUsed how many different connections the coroutines were given
 * @param p99Millis from asking for a connection to having the result
 * @param p99QueryMillis the query alone
 * @param p999WaitMillis the wait for a connection alone
 */
record Sample(
        int coroutines,
        int poolSize,
        int connectionsUsed,
        long queries,
        double seconds,
        double queriesPerSecond,
        double p99Millis,
        double p99QueryMillis,
        double p999WaitMillis) {
    static final String CUT_SHORT = "Some coroutines never had a turn, so the waits are understated. Raise --duration.";

    /** Whether the time was up before the queue had turned over once. */
    boolean cutShort() {
        return queries < coroutines;
    }
}
