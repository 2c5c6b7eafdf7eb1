package dev.millpond.pool;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Every open resource that is not closing, and which of them are idle. Guarded by the engine's lock. */
final class Slots<T> {
    private final Engine<T> engine;
    private final HotSlots<T> hot;
    private final long lifetime;

    /** Oldest first. */
    private final List<Slot<T>> all = new ArrayList<>();
    /** Idle slots that are no longer hot. The one that was used last is at the end. */
    private final List<Slot<T>> cold = new ArrayList<>();

    private long loansOfClosed;

    Slots(Engine<T> engine, HotSlots<T> hot, long lifetime) {
        this.engine = engine;
        this.hot = hot;
        this.lifetime = lifetime;
    }

    Slot<T> newSlot(T resource, long now) {
        long jitter = ThreadLocalRandom.current().nextLong(lifetime / 10 + 1);
        return new Slot<>(resource, engine, hot, now, now + lifetime - jitter);
    }

    void add(Slot<T> slot) {
        if (!all.contains(slot)) {
            all.add(slot);
        }
    }

    void remove(Slot<T> slot) {
        if (all.contains(slot)) {
            long loans = slot.loans();
            hot.forget(slot);
            all.remove(slot);
            loansOfClosed += loans;
        }
    }

    int size() {
        return all.size();
    }

    List<Slot<T>> list() {
        return new ArrayList<>(all);
    }

    /** The longest idle first. */
    List<Slot<T>> listCold() {
        return new ArrayList<>(cold);
    }

    int coldCount() {
        return cold.size();
    }

    /** With one look at each slot, so that none counts twice. */
    Counts counts() {
        int idle = cold.size();
        int lent = 0;
        for (Slot<T> slot : hot.slots()) {
            if (slot.isHeld()) {
                lent++;
            } else if (!slot.isAway()) {
                idle++;
            }
        }
        return new Counts(idle, lent);
    }

    record Counts(int idle, int lent) {}

    long loans() {
        return loansOfClosed + all.stream().mapToLong(Slot::loans).sum();
    }

    @Nullable
    Slot<T> lastUsed() {
        return cold.isEmpty() ? null : cold.getLast();
    }

    Slot<T> takeLastUsed() {
        return cold.removeLast();
    }

    /** A slot back from a keep-alive check is as idle as before, and will be taken last. */
    void putIdle(Slot<T> slot) {
        slot.forgetHolder();
        boolean latest = cold.isEmpty() || slot.idleSince() - cold.getLast().idleSince() >= 0;
        cold.add(latest ? cold.size() : 0, slot);
    }

    /** Takes an idle slot and returns true, or else makes sure that it comes back through the engine. */
    boolean takeOrRecall(Slot<T> slot) {
        return slot.withdrawOrRecall() || cold.remove(slot);
    }

    /** Moves every free slot from hot to cold. */
    void cool(long now) {
        for (Slot<T> slot : hot.slots()) {
            if (slot.tryWithdraw()) {
                slot.used(now);
                putIdle(slot);
            }
        }
        hot.dropAway();
    }

    boolean anyHot() {
        return hot.slots().length > 0;
    }
}
