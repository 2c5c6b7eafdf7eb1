package dev.millpond.jdbc.internal.lane;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Lincheck explores the interleavings of callers and lanes on the real {@link LaneQueue}. No timer runs, so nothing
 * rescues a read that the queue forgot. {@code -Dmillpond.interleavings=20000} searches for longer.
 */
@Isolated
class ModelCheckTest {
    private static final int INTERLEAVINGS = Integer.getInteger("millpond.interleavings", 60);

    /** Lincheck switches threads only at objects that it has seen shared, as a static field shares them. */
    @SuppressWarnings("unused")
    private static volatile Object published;

    private static final class World {
        final LaneQueue<AtomicInteger> queue;
        final AtomicInteger connections;
        private final AtomicInteger spareThreads;
        private final List<Thread> threads = new ArrayList<>();

        World(int lanes, int connections, int threads) {
            this.spareThreads = new AtomicInteger(threads);
            this.connections = new AtomicInteger(connections);
            this.queue = new LaneQueue<>(lanes, this::startLane, AtomicInteger::incrementAndGet);
            published = this;
        }

        void startLane() {
            if (spareThreads.getAndDecrement() <= 0) {
                throw new RejectedExecutionException();
            }
            fork(this::runLane);
        }

        static void survive(Runnable step) {
            try {
                step.run();
            } catch (RejectedExecutionException noThread) {
                // As a full heap would, it ends the step and no more.
            }
        }

        void runLane() {
            queue.arrive();
            if (connections.getAndDecrement() <= 0) {
                connections.incrementAndGet();
                queue.leaveUnserved();
                return;
            }
            if (queue.poll() instanceof AtomicInteger read) {
                survive(queue::callLane);
                read.incrementAndGet();
            }
            connections.incrementAndGet();
            survive(queue::leave);
        }

        void fork(Runnable work) {
            var thread = new Thread(work);
            synchronized (threads) {
                threads.add(thread);
            }
            thread.start();
        }

        void joinAll() {
            for (int i = 0; ; i++) {
                Thread next;
                synchronized (threads) {
                    if (i == threads.size()) {
                        return;
                    }
                    next = threads.get(i);
                }
                try {
                    next.join();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"1, 1, 9", "2, 2, 9", "2, 1, 9", "2, 0, 9", "1, 1, 0", "1, 1, 1"})
    void everyReadIsServedOrTurnedAwayExactlyOnce(int lanes, int connections, int threads) {
        Lincheck.runConcurrentTest(INTERLEAVINGS, () -> {
            var world = new World(lanes, connections, threads);
            var first = new AtomicInteger();
            var second = new AtomicInteger();
            world.fork(() -> World.survive(() -> world.queue.add(first)));
            World.survive(() -> world.queue.add(second));
            world.joinAll();
            if (first.get() != 1 || second.get() != 1 || world.queue.lanes() != 0 || world.queue.size() != 0) {
                throw new AssertionError("The reads ended " + first + " and " + second + " times.");
            }
        });
    }
}
