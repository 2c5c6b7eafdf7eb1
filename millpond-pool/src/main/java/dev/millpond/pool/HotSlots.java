package dev.millpond.pool;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The slots in recent use, which borrowers take without a lock. Everything here is read often and written rarely. */
final class HotSlots<T> {
    /** Someone waits, or the pool is suspended: newcomers queue, and returns go through the engine. */
    private static final int QUEUEING = 1;
    /** Borrows and returns run a hook: a reset, a listener or leak tracking. */
    private static final int HOOKED = 2;

    private static final int HINTS = 256;
    private static final VarHandle GATE;

    static {
        try {
            GATE = MethodHandles.lookup().findVarHandle(HotSlots.class, "gate", int.class);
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
        Slot<T> hinted = hints[hintOf(Thread.currentThread())];
        return hinted != null && isPlain() && hinted.tryTake() != Slot.NO_TICKET ? hinted : null;
    }

    private static int hintOf(Thread thread) {
        return (int) thread.threadId() & (HINTS - 1);
    }

    void remember(Thread thread, Slot<T> slot) {
        hints[hintOf(thread)] = slot;
    }

    /** Takes any free slot. */
    @Nullable
    Slot<T> take(Thread thread) {
        int hint = hintOf(thread);
        Slot<T> hinted = hints[hint];
        if (hinted != null && hinted.tryTake() != Slot.NO_TICKET) {
            return hinted;
        }
        Slot<T>[] all = slots;
        int index = all.length == 0 ? 0 : (int) (thread.threadId() % all.length);
        for (int left = all.length; left > 0; left--) {
            Slot<T> slot = all[index];
            if (slot.tryTake() != Slot.NO_TICKET) {
                hints[hint] = slot;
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

    int heldCount() {
        int held = 0;
        for (Slot<T> slot : slots) {
            held += slot.isHeld() ? 1 : 0;
        }
        return held;
    }

    void add(Slot<T> slot) {
        if (!slot.isHot()) {
            Slot<T>[] grown = Arrays.copyOf(slots, slots.length + 1);
            grown[grown.length - 1] = slot;
            slot.setHot(true);
            slots = grown;
        }
    }

    /** Drops the slots that are neither free nor lent. */
    void dropAway() {
        Slot<T>[] kept = newArray(slots.length);
        int count = 0;
        for (Slot<T> slot : slots) {
            if (slot.isAway()) {
                slot.setHot(false);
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
        dropAway();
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
