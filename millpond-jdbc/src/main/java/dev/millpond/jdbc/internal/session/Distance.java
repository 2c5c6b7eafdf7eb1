package dev.millpond.jdbc.internal.session;

/** How long an empty round trip to a server takes. It is a hint, so races on it do no harm. */
public final class Distance {
    private volatile long nanos = Long.MAX_VALUE;

    Distance() {}

    /** How much of a call's time was not the network's. No call is quicker than a round trip. */
    public long subtractFrom(long elapsed) {
        long known = nanos;
        if (elapsed < known) {
            nanos = elapsed;
        }
        return Math.max(0, elapsed - known);
    }

    void pinged(long elapsed) {
        nanos = elapsed;
    }
}
