package dev.millpond.coroutine;

import java.util.concurrent.locks.LockSupport;

/**
 * How a channel's waiters sleep and are woken. Model checks put in their own: under Lincheck {@link LockSupport#park}
 * returns by itself, which would hide a missing wake-up.
 */
class Parking {
    static Parking current = new Parking();

    void park(Object blocker) {
        LockSupport.park(blocker);
    }

    void unpark(Thread thread) {
        LockSupport.unpark(thread);
    }
}
