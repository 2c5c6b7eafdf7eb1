package dev.millpond.jdbc.internal.lane;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The reads that wait for a lane, and the starting and stopping of lanes, with no lock.
 *
 * <p>While a read waits, a lane is running or coming. Whoever adds a read or stops a lane writes first and then looks at
 * the other's state, so at least one of them calls the next lane. Only one comes at a time: while it starts, the reads
 * that it will carry gather. Callers never change the count of lanes, so one that dies half-way cannot leak a place.
 */
final class LaneQueue<R> {
    private static final VarHandle COMING;

    static {
        try {
            COMING = MethodHandles.lookup().findVarHandle(LaneQueue.class, "coming", boolean.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    private final Queue<R> waiting = new ConcurrentLinkedQueue<>();
    private final AtomicInteger size = new AtomicInteger();
    private final AtomicInteger lanes = new AtomicInteger();
    private final int mostLanes;
    private final Runnable startLane;
    private final Consumer<R> turnAway;
    private volatile boolean coming;

    /** {@code startLane} has another thread call {@link #arrive}, then {@link #poll} at will, and then {@link #leave}. */
    LaneQueue(int mostLanes, Runnable startLane, Consumer<R> turnAway) {
        this.turnAway = turnAway;
        this.mostLanes = mostLanes;
        this.startLane = startLane;
    }

    int size() {
        return size.get();
    }

    int lanes() {
        return lanes.get();
    }

    void add(R read) {
        waiting.add(read);
        size.incrementAndGet();
        callLane();
    }

    @Nullable
    R poll() {
        R read = waiting.poll();
        if (read != null) {
            size.decrementAndGet();
        }
        return read;
    }

    /** Starts another lane if reads wait and there is room. */
    void callLane() {
        if (!coming && lanes.get() < mostLanes && !waiting.isEmpty() && COMING.compareAndSet(this, false, true)) {
            try {
                startLane.run();
            } catch (Throwable e) {
                coming = false;
                // Reads that came meanwhile have relied on this lane.
                turnAwayIfNoLane();
                throw e;
            }
        }
    }

    void arrive() {
        lanes.incrementAndGet();
        coming = false;
    }

    /** Stops a lane that found the queue empty. */
    void leave() {
        lanes.decrementAndGet();
        callLane();
    }

    /** Stops a lane that has no connection. If it was the last, the reads that wait are turned away. */
    void leaveUnserved() {
        lanes.decrementAndGet();
        turnAwayIfNoLane();
    }

    private void turnAwayIfNoLane() {
        for (R read; lanes.get() == 0 && (read = poll()) != null; ) {
            turnAway.accept(read);
        }
    }
}
