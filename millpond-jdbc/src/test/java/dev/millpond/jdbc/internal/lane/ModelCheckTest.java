package dev.millpond.jdbc.internal.lane;

import java.util.ArrayList;
import java.util.List;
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
        private final List<Thread> threads = new ArrayList<>();

        World(int lanes, int connections) {
            this.connections = new AtomicInteger(connections);
            this.queue = new LaneQueue<>(lanes, () -> fork(this::runLane));
            published = this;
        }

        void runLane() {
            queue.arrive();
            if (connections.getAndDecrement() <= 0) {
                connections.incrementAndGet();
                queue.leaveUnserved(AtomicInteger::incrementAndGet);
                return;
            }
            if (queue.poll() instanceof AtomicInteger read) {
                queue.callLane();
                read.incrementAndGet();
            }
            connections.incrementAndGet();
            queue.leave();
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
    @CsvSource({"1, 1", "2, 2", "2, 1", "2, 0"})
    void everyReadIsServedOrTurnedAwayExactlyOnce(int lanes, int connections) {
        Lincheck.runConcurrentTest(INTERLEAVINGS, () -> {
            var world = new World(lanes, connections);
            var first = new AtomicInteger();
            var second = new AtomicInteger();
            world.fork(() -> world.queue.add(first));
            world.queue.add(second);
            world.joinAll();
            if (first.get() != 1 || second.get() != 1 || world.queue.lanes() != 0 || world.queue.size() != 0) {
                throw new AssertionError("The reads ended " + first + " and " + second + " times.");
            }
        });
    }
}
