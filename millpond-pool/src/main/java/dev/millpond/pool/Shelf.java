package dev.millpond.pool;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The slots in recent use, which borrowers take without a lock. Everything here is read often and written rarely. */
final class Shelf<T> {
    /** Someone waits, or the pool is suspended: newcomers queue, and returns go through the engine. */
    private static final int QUEUEING = 1;
    /** Borrows and returns run a hook: a reset, a listener or leak tracking. */
    private static final int HOOKED = 2;

    private static final int HINTS = 256;
    private static final VarHandle GATE;

    static {
        try {
            GATE = MethodHandles.lookup().findVarHandle(Shelf.class, "gate", int.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    /** By thread id, the slot that last worked. Races are harmless: a hint is only a place to try first. */
    private final @Nullable Slot<T>[] hints = newArray(HINTS);

    // Written under the engine's lock.
    private volatile int gate;
    private volatile Slot<T>[] slots = newArray(0);

    /** Whether the bare compare-and-set is all that a borrow or return has to do. */
    boolean isPlain() {
        return (int) GATE.getOpaque(this) == 0;
    }

    boolean isQueueing() {
        return (gate & QUEUEING) != 0;
    }

    /** The whole of a plain borrow, or null if that is not enough. */
    @Nullable
    Slot<T> takeHinted() {
        Thread thread = Thread.currentThread();
        Slot<T> hinted = hint(thread);
        if (hinted == null || !isPlain() || hinted.tryTake() == Slot.NO_TICKET) {
            return null;
        }
        hinted.heldBy(thread);
        return hinted;
    }

    private @Nullable Slot<T> hint(Thread thread) {
        return hints[(int) thread.threadId() & (HINTS - 1)];
    }

    void remember(Thread thread, Slot<T> slot) {
        hints[(int) thread.threadId() & (HINTS - 1)] = slot;
    }

    /** Takes any free slot. */
    @Nullable
    Slot<T> take(Thread thread) {
        Slot<T> hinted = hint(thread);
        if (hinted != null && hinted.tryTake() != Slot.NO_TICKET) {
            return hinted;
        }
        Slot<T>[] all = slots;
        int index = all.length == 0 ? 0 : (int) (thread.threadId() % all.length);
        for (int left = all.length; left > 0; left--) {
            Slot<T> slot = all[index];
            if (slot.tryTake() != Slot.NO_TICKET) {
                remember(thread, slot);
                return slot;
            }
            index = index + 1 == all.length ? 0 : index + 1;
        }
        return null;
    }

    Slot<T>[] slots() {
        return slots;
    }

    void setQueueing(boolean queueing) {
        if (queueing != isQueueing()) {
            gate = gate ^ QUEUEING;
        }
    }

    void setHooked(boolean hooked) {
        gate = (gate & QUEUEING) | (hooked ? HOOKED : 0);
    }

    void add(Slot<T> slot) {
        if (!slot.shelved) {
            slot.shelved = true;
            Slot<T>[] grown = Arrays.copyOf(slots, slots.length + 1);
            grown[grown.length - 1] = slot;
            slots = grown;
        }
    }

    void removeIf(Predicate<Slot<T>> leaves) {
        Slot<T>[] kept = newArray(slots.length);
        int count = 0;
        for (Slot<T> slot : slots) {
            if (leaves.test(slot)) {
                slot.shelved = false;
            } else {
                kept[count++] = slot;
            }
        }
        if (count < kept.length) {
            slots = Arrays.copyOf(kept, count);
        }
    }

    /** Drops every reference to a slot that is closing, so that its resource can be collected. */
    void forget(Slot<T> slot) {
        removeIf(other -> other == slot);
        for (int i = 0; i < HINTS; i++) {
            if (hints[i] == slot) {
                hints[i] = null;
            }
        }
    }

    @SuppressWarnings("unchecked")
    private static <T> Slot<T>[] newArray(int length) {
        return (Slot<T>[]) new Slot<?>[length];
    }
}
