package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * The reservation that keeps waiters from starving. A waiter that has run out of patience draws a ticket and posts it
 * in the lock file; nobody else starts a hold while it is there, and an older ticket displaces a younger one.
 *
 * <p>A waiter that dies or is paused must not hold up the rest, so the posting carries the time and lapses unless it is
 * renewed. The time is the wall clock's, which unlike the monotonic clock is the same in every container. Exclusion
 * never depends on it: when the clock jumps, one waiter loses its place until its next renewal.
 */
final class Turn {
    static final long NO_TICKET = 0;

    private static final int LAPSE_MILLIS = 70;
    private static final int TIME_BITS = 20;
    private static final long TIME_MASK = (1L << TIME_BITS) - 1;
    private static final VarHandle LONG = JAVA_LONG.varHandle();

    private final MemorySegment memory;

    Turn(MemorySegment memory) {
        this.memory = memory;
    }

    /** Returns a ticket, already shifted to its place in the posting. */
    long draw() {
        long ticket = ((long) LONG.getAndAdd(memory, Format.TICKETS, 1L) + 1) << TIME_BITS;
        return ticket == NO_TICKET ? draw() : ticket;
    }

    /** Whether the bearer of this ticket, or of none, may try for the lock. */
    boolean allows(long ticket) {
        long posted = (long) LONG.get(memory, Format.TURN);
        return posted == 0 || givesWay(posted, ticket);
    }

    private boolean givesWay(long posted, long ticket) {
        if (ticket != NO_TICKET && ticket - (posted & ~TIME_MASK) <= 0) {
            return true;
        }
        if (((System.currentTimeMillis() - posted) & TIME_MASK) <= LAPSE_MILLIS) {
            return false;
        }
        return LONG.compareAndSet(memory, Format.TURN, posted, 0L);
    }

    /** Posts or renews the ticket, unless an older one is there. */
    void post(long ticket) {
        while (true) {
            long posted = (long) LONG.getVolatile(memory, Format.TURN);
            if ((posted != 0 && !givesWay(posted, ticket))
                    || LONG.compareAndSet(
                            memory, Format.TURN, posted, ticket | (System.currentTimeMillis() & TIME_MASK))) {
                return;
            }
        }
    }

    /** Takes the ticket down, and returns whether it was there. */
    boolean withdraw(long ticket) {
        long posted = (long) LONG.getVolatile(memory, Format.TURN);
        return (posted & ~TIME_MASK) == ticket && LONG.compareAndSet(memory, Format.TURN, posted, 0L);
    }

    /** Takes down whatever is posted. A live waiter posts its ticket again when it next wakes. */
    void clear() {
        LONG.setVolatile(memory, Format.TURN, 0L);
    }
}
