package dev.millpond.pool;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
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
    /** Cold, being checked or cleaned, or closed. Only the engine moves it on, under its lock. */
    private static final long AWAY = 2;

    private static final long STATUS = 3;
    /** Makes the holder's compare-and-set fail, so that the return goes through the engine. */
    private static final long RECALLED = 4;
    /** One thread has won the right to run the return's clean-up. */
    private static final long ENDING = 8;

    private static final long LOAN = 16;
    static final long NO_TICKET = -1;
    static final long ANY_TICKET = -2;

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
    final HotSlots<T> hot;
    final long expiresAt;
    /** Each slot counts from its own origin, so that one slot's ticket, read in a race, is no use on another. */
    private final long origin = ORIGINS.addAndGet(1L << 40);

    /**
     * The ticket of a loan that an error kept its holder from ending. A field, because a handler on a full stack cannot
     * make a call.
     */
    volatile long abandoned = NO_TICKET;

    /** What {@link PoolBuilder#lendAs} made for the latest loan. Not volatile, which would slow every plain borrow. */
    @Nullable
    T handle;

    // For one of the Spares. Written under the engine's lock, before it is lent.
    boolean spare;
    boolean firstInStall;

    @Nullable
    List<StackTraceElement> chosenFor;

    // Written by the holder and read racily, for reports only.
    private @Nullable Thread holder;
    private @Nullable Throwable borrowedFrom;
    private long borrowedAt;
    private long confined = NO_TICKET;

    // Guarded by the engine's lock.
    private long idleSince;
    private long provenAt;
    private boolean isHot;
    private boolean suspect;
    private boolean hasSuccessor;
    private @Nullable CloseReason doom;
    /** The last waiter that this was lent to. If that was abandoned, its loan has not ended. */
    private @Nullable Waiter<T> recipient;
    /** The loan that the housekeeper last saw, and since when: the fast path reads no clock. */
    private long seenTicket = NO_TICKET;

    private long seenSince;
    private boolean leaked;

    Slot(T resource, Engine<T> engine, HotSlots<T> hot, long now, long expiresAt) {
        this.resource = resource;
        this.engine = engine;
        this.hot = hot;
        this.expiresAt = expiresAt;
        this.idleSince = now;
        this.provenAt = now;
        this.state = origin + AWAY;
    }

    // The state word.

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

    /** Held to away, if an error took the holder from its loan. */
    boolean endAbandonedLoan() {
        if (abandoned == ANY_TICKET || (recipient != null && recipient.abandoned)) {
            return revoke();
        }
        long ticket = abandoned;
        return ticket != NO_TICKET && (endLoan(ticket) || endLoan(ticket | ENDING));
    }

    /** Away to held. */
    void lend(Waiter<T> waiter, boolean recalled) {
        STATE.setRelease(this, ticket() | (recalled ? RECALLED : 0));
        recipient = waiter;
        holder = waiter.thread;
    }

    /** The current loan's ticket. A revoked slot is never lent again, so the answer for one is harmless. */
    long ticket() {
        return ((long) STATE.getOpaque(this) & -LOAN) + HELD;
    }

    /** The current loan's ticket, or {@link #NO_TICKET}. One read, so that it is never that of a loan yet to begin. */
    private long ticketIfHeld() {
        long seen = state;
        return (seen & STATUS) == HELD ? (seen & -LOAN) + HELD : NO_TICKET;
    }

    boolean isHeld(long ticket) {
        return ((long) STATE.getOpaque(this) & ~RECALLED) == ticket;
    }

    /** A volatile read, so that a handle that notes a call and then asks is either refused or seen by the reset. */
    boolean lasts(long ticket) {
        return (state & ~RECALLED) == ticket;
    }

    boolean isHeld() {
        return (state & STATUS) == HELD;
    }

    boolean isFree() {
        return (state & STATUS) == FREE;
    }

    /** Such a one is of no help to the queue. */
    boolean isUnlentSpare() {
        return spare && isAway();
    }

    boolean isAway() {
        return (state & STATUS) == AWAY;
    }

    long loans() {
        long seen = state;
        return (seen - origin) / LOAN + ((seen & STATUS) == HELD ? 1 : 0);
    }

    private static long afterLoan(long ticket) {
        return (ticket & -LOAN) + LOAN;
    }

    // The holder's notes.

    /** Storing a reference costs a garbage-collector barrier, so only a change is stored. */
    void heldBy(Thread thread) {
        if (holder != thread) {
            holder = thread;
        }
    }

    @Nullable
    Thread holder() {
        return holder;
    }

    /** Notes that only the present holder can end this loan. */
    void confine(long ticket) {
        confined = ticket;
    }

    boolean isConfined() {
        return confined != NO_TICKET && confined == ticketIfHeld();
    }

    void borrowedFrom(Throwable stack) {
        borrowedFrom = stack;
    }

    @Nullable
    Throwable borrowedFrom() {
        return borrowedFrom;
    }

    void borrowedAt(long now) {
        borrowedAt = now;
    }

    long borrowedAt() {
        return borrowedAt;
    }

    void forgetBorrow() {
        borrowedAt = 0;
        borrowedFrom = null;
    }

    // The engine's notes.

    void forgetHolder() {
        holder = null;
        recipient = null;
    }

    void wakeRecipient() {
        if (recipient != null && isHeld()) {
            recipient.wake();
        }
    }

    void used(long now) {
        idleSince = now;
        provenAt = now;
    }

    void proven(long now) {
        provenAt = now;
    }

    long idleSince() {
        return idleSince;
    }

    long provenAt() {
        return provenAt;
    }

    /** Renewal is not use, so this is as idle as the slot that it replaces. */
    void succeed(Slot<T> predecessor) {
        idleSince = predecessor.idleSince;
        predecessor.hasSuccessor = true;
    }

    boolean hasSuccessor() {
        return hasSuccessor;
    }

    boolean isHot() {
        return isHot;
    }

    void setHot(boolean value) {
        isHot = value;
    }

    boolean isSuspect() {
        return suspect;
    }

    void setSuspect(boolean value) {
        suspect = value;
    }

    /** Why this will close when it next comes back, if it will. */
    @Nullable
    CloseReason doom() {
        return doom;
    }

    /** The first reason stands. */
    void doom(CloseReason reason) {
        doom = doom == null ? reason : doom;
    }

    /** Starts timing the current loan if it is a new one, and returns its ticket or {@link #NO_TICKET}. */
    long watch(long now) {
        long ticket = ticketIfHeld();
        if (ticket != seenTicket) {
            seenTicket = ticket;
            seenSince = now;
            leaked = false;
        }
        return ticket;
    }

    /** How long the housekeeper has seen the current loan. */
    long heldFor(long now) {
        return seenTicket == ticket() ? now - seenSince : 0;
    }

    /** True only the first time in a loan. */
    boolean markLeaked() {
        boolean first = !leaked;
        leaked = true;
        return first;
    }

    Messages.Holder<T> describe(long now) {
        return new Messages.Holder<>(holder, heldFor(now), resource);
    }
}
