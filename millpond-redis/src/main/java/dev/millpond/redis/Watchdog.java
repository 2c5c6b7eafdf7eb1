package dev.millpond.redis;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * Looks at a {@link Pipeliner}'s queues a few times a second while callers wait, from a platform thread. It replaces
 * lanes that were lost to an error. And it moves calls to platform lanes when virtual ones get no carrier, because the
 * callers may be what pins the carriers. It does the same for as long as a virtual lane is silent beyond its own
 * timeouts: out of memory, the JDK can fail to schedule a virtual thread, which then never runs again.
 */
final class Watchdog {
    private static final long TICK_NANOS = Duration.ofMillis(50).toNanos();
    /** More than one, so that a pause of the whole JVM is not taken for a stall. */
    private static final int SILENT_TICKS = 3;
    /** What stalled the carriers once may soon do so again. */
    private static final long WARY_NANOS = Duration.ofSeconds(5).toNanos();

    private final Background background;
    private final Timer timer;
    /** Longer than a lane waits for a connection and then for a reply. */
    private final long lostAfterNanos;

    private final List<CallQueue> virtual;
    private final CallQueue platform;
    private final List<CallQueue> all;

    private volatile boolean watching;
    private volatile boolean carrierRan;
    private volatile boolean stalled;
    private volatile long stalledAt;
    /** The timer's own. */
    private int silentTicks;

    Watchdog(Background background, Duration timeout, List<CallQueue> virtual, CallQueue platform, CallQueue large) {
        this.background = background;
        this.lostAfterNanos = timeout.multipliedBy(2).plusSeconds(1).toNanos();
        this.virtual = virtual;
        this.platform = platform;
        this.all = Stream.concat(virtual.stream(), Stream.of(platform, large)).toList();
        this.timer = background.timer(this::tick);
    }

    /** A caller counts itself and then calls this. A tick does the reverse, so one of the two sees the other. */
    void watch() {
        if (!watching) {
            setTimer();
        }
    }

    private void setTimer() {
        timer.runWithin(TICK_NANOS);
        watching = true;
    }

    void carrierRan() {
        if (!carrierRan) {
            carrierRan = true;
        }
    }

    boolean carriersAreStalled() {
        return stalled && System.nanoTime() - stalledAt < WARY_NANOS;
    }

    private void tick() {
        watching = false;
        if (hasCallers(all)) {
            setTimer(); // Whatever the flag says: the caller who set this very tick may only now have raised it.
        }
        silentTicks = carrierRan || !hasCallers(virtual) ? 0 : silentTicks + 1;
        carrierRan = false;
        if (silentTicks == 1) {
            background.executeVirtual(this::carrierRan); // Tells stalled carriers from a slow server.
        }
        boolean starved = silentTicks >= SILENT_TICKS;
        boolean lost = false;
        for (CallQueue queue : virtual) {
            lost |= queue.strandSilentLanes(starved ? 0 : lostAfterNanos);
        }
        if (starved || lost) {
            stalledAt = System.nanoTime();
            stalled = true;
            virtual.forEach(queue -> queue.evacuateTo(platform));
        }
        all.forEach(CallQueue::supervise);
    }

    private static boolean hasCallers(List<CallQueue> queues) {
        for (CallQueue queue : queues) {
            if (queue.callers.get() > 0) {
                return true;
            }
        }
        return false;
    }
}
