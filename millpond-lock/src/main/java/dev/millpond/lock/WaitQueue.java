package dev.millpond.lock;

import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The threads of this process that wait for one {@link Access}, in order of arrival. Only the first competes for the
 * lock and looks for dead holders; the rest stay parked and cost nothing.
 */
final class WaitQueue {
    static final long FOREVER = Long.MAX_VALUE;

    /** How long the first waiter lets newcomers barge before it posts its turn. */
    private static final long PATIENCE_NANOS = 1_000_000;

    /** How often it looks for dead holders and renews its turn. */
    private static final long POLL_NANOS = 20_000_000;

    private final Access access;
    private final Seat seat;

    /** Guarded by itself, as are writes to {@link #first}. */
    private final SequencedMap<Thread, Handle> waiters = new LinkedHashMap<>();

    private volatile @Nullable Thread first;

    // Only the first waiter uses these.
    private long firstSince;
    private long lastPoll = System.nanoTime() - POLL_NANOS;
    private long ticket = Turn.NO_TICKET;
    private int ticketSharers;

    WaitQueue(Access access, Seat seat) {
        this.access = access;
        this.seat = seat;
    }

    boolean isEmpty() {
        return first == null;
    }

    /** Returns false when the time is up, or on an interrupt if interruptible. Keeps the interrupt status. */
    boolean await(Handle handle, long nanos, boolean interruptible) {
        Thread me = Thread.currentThread();
        long start = System.nanoTime();
        boolean interrupted = false;
        boolean taken = false;
        join(me, handle);
        try {
            while (!taken) {
                handle.requireOpen();
                interrupted |= Thread.interrupted();
                long now = System.nanoTime();
                long left = nanos - (now - start);
                if (left <= 0 || (interrupted && interruptible)) {
                    return false;
                } else if (me.equals(first)) {
                    taken = takeOrPark(now, left);
                } else if (nanos == FOREVER) {
                    LockSupport.park(this);
                } else {
                    LockSupport.parkNanos(this, left);
                }
            }
            return true;
        } finally {
            if (interrupted) {
                me.interrupt();
            }
            leave(me, taken);
        }
    }

    private boolean takeOrPark(long now, long left) {
        if (tryTake()) {
            return true;
        }
        if (now - lastPoll >= POLL_NANOS / 2) {
            lastPoll = now;
            seat.evictTheDead();
        }
        long patience = PATIENCE_NANOS - (now - firstSince);
        if (patience <= 0 && ticket == Turn.NO_TICKET) {
            ticket = seat.turn.draw();
        }
        if (ticket != Turn.NO_TICKET) {
            seat.turn.post(ticket);
        }
        seat.bell.listen();
        if (!access.isHeldInThisProcess()) {
            int armed = seat.bell.arm();
            if (tryTake()) {
                return true;
            }
            seat.bell.watch(armed);
        }
        LockSupport.parkNanos(this, Math.min(left, patience > 0 ? patience : POLL_NANOS));
        return false;
    }

    private boolean tryTake() {
        return seat.turn.allows(ticket) && access.tryTake();
    }

    private void join(Thread me, Handle handle) {
        synchronized (waiters) {
            waiters.put(me, handle);
            if (first == null) {
                promote(me);
            }
        }
    }

    private void leave(Thread me, boolean taken) {
        long finished = Turn.NO_TICKET;
        Thread next = null;
        synchronized (waiters) {
            waiters.remove(me);
            if (me.equals(first)) {
                finished = passOnTicket(taken);
                next = waiters.isEmpty() ? null : waiters.firstEntry().getKey();
                promote(next);
            }
        }
        try {
            if (finished != Turn.NO_TICKET && seat.turn.withdraw(finished)) {
                seat.bell.ring();
            }
        } finally {
            LockSupport.unpark(next);
        }
    }

    /**
     * Readers that queued behind one that needed a ticket go in on the same ticket, or a busy writer would let them in
     * one at a time. Returns the ticket if nobody is left to use it.
     */
    private long passOnTicket(boolean taken) {
        if (ticket != Turn.NO_TICKET && taken && access.isShared()) {
            ticketSharers = ticketSharers == 0 ? waiters.size() : Math.min(ticketSharers - 1, waiters.size());
            if (ticketSharers > 0) {
                return Turn.NO_TICKET;
            }
        }
        long finished = ticket;
        ticket = Turn.NO_TICKET;
        ticketSharers = 0;
        return finished;
    }

    private void promote(@Nullable Thread next) {
        firstSince = System.nanoTime();
        first = next;
    }

    void wakeFirst() {
        LockSupport.unpark(first);
    }

    /** Wakes everyone who waits through this handle. */
    void wakeAll(Handle handle) {
        synchronized (waiters) {
            waiters.forEach((thread, itsHandle) -> {
                if (itsHandle.equals(handle)) {
                    LockSupport.unpark(thread);
                }
            });
        }
    }
}
