package dev.millpond.pool;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * One open resource and who has it.
 *
 * <p>The state word is a status, two flags and a count of finished loans. A holder's <em>ticket</em> is the word as it
 * stood when the loan began. The count only grows, so a ticket is good for one loan and never again.
 */
final class Slot<T> extends SlotLayout.Tail {
    /** Anyone may take it with a compare-and-set. */
    private static final long FREE = 0;

    private static final long HELD = 1;
    /** Resting, being checked or cleaned, or closed. Only the engine moves it on, under its lock. */
    private static final long AWAY = 2;

    private static final long STATUS = 3;
    /** Makes the holder's compare-and-set fail, so that the return goes through the engine. */
    private static final long RECALLED = 4;
    /** One thread has won the right to run the return's clean-up. */
    private static final long ENDING = 8;

    private static final long LOAN = 16;
    static final long NO_TICKET = -1;

    private static final AtomicLong ORIGINS = new AtomicLong();
    private static final VarHandle STATE;

    static {
        try {
            STATE = MethodHandles.lookup().findVarHandle(SlotLayout.State.class, "state", long.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    final T resource;
    final Engine<T> engine;
    final Shelf<T> shelf;
    /** Each slot counts from its own origin, so that one slot's ticket, read in a race, is no use on another. */
    private final long origin = ORIGINS.addAndGet(1L << 40);

    // Written by the holder and read racily, for reports only.
    @Nullable
    Thread holder;

    @Nullable
    Throwable borrowedFrom;

    long borrowedAt;

    // Guarded by the engine's lock.
    final long expiresAt;
    long idleSince;
    long provenAt;
    boolean shelved;
    boolean suspect;
    boolean successorOrdered;

    @Nullable
    CloseReason doom;
    /** The loan that the housekeeper last saw, and since when: the fast path reads no clock. */
    long seenTicket = NO_TICKET;

    long seenSince;
    boolean leakReported;

    Slot(T resource, Engine<T> engine, long now, long expiresAt) {
        this.resource = resource;
        this.engine = engine;
        this.shelf = engine.shelf;
        this.expiresAt = expiresAt;
        this.idleSince = now;
        this.provenAt = now;
        this.state = origin + AWAY;
    }

    /** Free to held. Returns the ticket, or {@link #NO_TICKET}. */
    long tryTake() {
        long seen = (long) STATE.getOpaque(this);
        return (seen & STATUS) == FREE && STATE.compareAndSet(this, seen, seen + HELD) ? seen + HELD : NO_TICKET;
    }

    /** Held to free. Fails if the ticket is spent or the slot was recalled. */
    boolean tryFree(long ticket) {
        return STATE.compareAndSet(this, ticket, afterLoan(ticket) + FREE);
    }

    /** Swaps the ticket for one that only the caller knows, so that a racing second close does nothing. */
    long beginReturn(long ticket) {
        for (long seen; ((seen = state) & ~RECALLED) == ticket; ) {
            if (STATE.compareAndSet(this, seen, seen | ENDING)) {
                return ticket | ENDING;
            }
        }
        return NO_TICKET;
    }

    /** Held to away. Fails if the ticket is spent. */
    boolean endLoan(long ticket) {
        for (long seen; ((seen = state) & ~RECALLED) == ticket; ) {
            if (STATE.compareAndSet(this, seen, afterLoan(ticket) + AWAY)) {
                return true;
            }
        }
        return false;
    }

    /** Free to away. */
    boolean tryWithdraw() {
        long seen = state;
        return (seen & STATUS) == FREE && STATE.compareAndSet(this, seen, seen + AWAY);
    }

    /** Withdraws a free slot and returns true, or else makes sure that it comes back through the engine. */
    boolean withdrawOrRecall() {
        while (!tryWithdraw()) {
            long seen = state;
            long status = seen & STATUS;
            if (status == AWAY || (status == HELD && STATE.compareAndSet(this, seen, seen | RECALLED))) {
                return false;
            }
        }
        return true;
    }

    /** Held to away, whoever holds it. */
    boolean revoke() {
        for (long seen; ((seen = state) & STATUS) == HELD; ) {
            if (endLoan(seen & ~RECALLED)) {
                return true;
            }
        }
        return false;
    }

    /** Away to held. */
    void lend(boolean recalled) {
        STATE.setRelease(this, ticket() | (recalled ? RECALLED : 0));
    }

    /** The current loan's ticket. A revoked slot is never lent again, so the answer for one is harmless. */
    long ticket() {
        return ((long) STATE.getOpaque(this) & -LOAN) + HELD;
    }

    /** The current loan's ticket, or {@link #NO_TICKET}. One read, so that it is never that of a loan yet to begin. */
    long ticketIfHeld() {
        long seen = state;
        return (seen & STATUS) == HELD ? (seen & -LOAN) + HELD : NO_TICKET;
    }

    boolean isHeld(long ticket) {
        return ((long) STATE.getOpaque(this) & ~RECALLED) == ticket;
    }

    boolean isHeld() {
        return (state & STATUS) == HELD;
    }

    boolean isFree() {
        return (state & STATUS) == FREE;
    }

    boolean isAway() {
        return (state & STATUS) == AWAY;
    }

    long loans() {
        long seen = state;
        return (seen - origin) / LOAN + ((seen & STATUS) == HELD ? 1 : 0);
    }

    /** Storing a reference costs a garbage-collector barrier, so only a change is stored. */
    void heldBy(Thread thread) {
        if (holder != thread) {
            holder = thread;
        }
    }

    /** How long the housekeeper has seen the current loan. Call under the engine's lock. */
    long heldFor(long now) {
        return seenTicket == ticket() ? now - seenSince : 0;
    }

    private static long afterLoan(long ticket) {
        return (ticket & -LOAN) + LOAN;
    }
}
