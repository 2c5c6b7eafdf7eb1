package dev.millpond.redis;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Consumer;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Lincheck explores the interleavings of callers and lanes on the real {@link CallQueue}. No watchdog runs, so nothing
 * rescues a call that the queue forgot. {@code -Dmillpond.interleavings=20000} searches for longer.
 */
@Isolated
class ModelCheckTest {
    private static final int INTERLEAVINGS = Integer.getInteger("millpond.interleavings", 50);
    private static final CommandArguments WRITE = new CommandArguments(Command.INCR);

    /** Lincheck switches threads only at objects that it has seen shared, as a static field shares them. */
    @SuppressWarnings("unused")
    private static volatile Object published;

    /** One run's server and threads. The reply to a call is its number. */
    private static final class World implements CallQueue.Destination, CallQueue.Link {
        final Call[] calls = new Call[2];
        final AtomicIntegerArray sends = new AtomicIntegerArray(2);
        final AtomicInteger links = new AtomicInteger();
        final AtomicInteger dropped = new AtomicInteger();
        final AtomicInteger exchangesToFail = new AtomicInteger();
        final Semaphore permits;
        final CallQueue queue;

        private final int lanes;
        private final List<Thread> threads = new ArrayList<>();
        volatile boolean firstIsLate;
        private volatile String broken;

        World(int lanes) {
            this.lanes = lanes;
            permits = new Semaphore(lanes);
            queue = new CallQueue(this, this::fork, permits);
            calls[0] = new Call(WRITE, true);
            calls[1] = new Call(WRITE, true);
            published = this;
        }

        void fork(Runnable work) {
            var thread = new Thread(work);
            synchronized (threads) {
                threads.add(thread);
            }
            thread.start();
        }

        void verify(boolean holds, String otherwise) {
            if (!holds) {
                broken = otherwise;
            }
        }

        void verifyAnswered(int call) {
            verify(sends.get(call) == 1 && Integer.valueOf(call).equals(calls[call].outcome()), "not answered once");
        }

        /** Waits for every thread. One that is listed has been started by the time that those before it have ended. */
        void joinAll() {
            for (int awaited = 0; ; awaited++) {
                Thread next;
                synchronized (threads) {
                    if (awaited == threads.size()) {
                        break;
                    }
                    next = threads.get(awaited);
                }
                try {
                    next.join();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
        }

        void settle() {
            joinAll();
            verify(links.get() == 0 && permits.availablePermits() == lanes, "a connection or permit was lost");
        }

        @Override
        public CallQueue.Link connect(Duration patience) {
            verify(links.incrementAndGet() <= lanes, "too many lanes");
            return this;
        }

        @Override
        @SuppressWarnings("ReferenceEquality")
        public long nanosLeft(Call call, long now) {
            return firstIsLate && call == calls[0] ? 0 : 1;
        }

        @Override
        public JedisException expiry(JedisException failure) {
            return new CommandNotRunException("late", null);
        }

        @Override
        public void dropped() {
            dropped.incrementAndGet();
        }

        @Override
        public void exchange(Call batch) {
            if (exchangesToFail.getAndDecrement() > 0) {
                throw new OutOfMemoryError("injected");
            }
            for (Call call = batch; call != null; call = call.next) {
                int number = call.equals(calls[0]) ? 0 : 1;
                sends.incrementAndGet(number);
                call.complete(number);
            }
        }

        @Override
        public long progress() {
            return 0;
        }

        @Override
        public void close() {
            links.decrementAndGet();
        }
    }

    /** Lincheck needs every run to repeat exactly, so the tables of commands must be built beforehand. */
    @BeforeAll
    static void loadTheTables() {
        assertThat(CommandKind.mayWrite(WRITE)).isTrue();
    }

    private static void explore(int lanes, Consumer<World> scenario) {
        explore(lanes, INTERLEAVINGS, scenario);
    }

    private static void explore(int lanes, int interleavings, Consumer<World> scenario) {
        Lincheck.runConcurrentTest(interleavings, () -> {
            var world = new World(lanes);
            scenario.accept(world);
            if (world.broken != null) {
                throw new AssertionError(world.broken);
            }
        });
    }

    /** Only the first lane races with the caller, so that the search can afford every order of the two. */
    @Test
    void aCallThatArrivesAsALaneStopsCollectingIsNotForgotten() {
        explore(1, 8 * INTERLEAVINGS, world -> {
            Queue<Runnable> lanes = new ConcurrentLinkedQueue<>();
            var queue = new CallQueue(world, lanes::add, world.permits);
            published = queue;
            queue.add(world.calls[0]);
            Runnable first = lanes.remove();
            world.fork(() -> queue.add(world.calls[1]));
            first.run();
            world.joinAll();
            for (Runnable lane; (lane = lanes.poll()) != null; ) {
                lane.run();
            }
            world.verifyAnswered(0);
            world.verifyAnswered(1);
        });
    }

    @Test
    void racingCallersAreServedByASingleLane() {
        explore(1, world -> {
            world.fork(() -> world.queue.add(world.calls[0]));
            world.queue.add(world.calls[1]);
            world.settle();
            world.verifyAnswered(0);
            world.verifyAnswered(1);
        });
    }

    @Test
    void aCancelledWriteIsEitherWithdrawnOrAnswered() {
        explore(1, world -> {
            Call call = world.calls[0];
            world.queue.add(call);
            Object outcome = call.cancel(0);
            world.settle();
            int withdrawn = outcome instanceof CommandNotRunException ? 1 : 0;
            world.verify(world.sends.get(0) == 1 - withdrawn, "sent though withdrawn, or lost");
            world.verify(world.dropped.get() == withdrawn, "miscounted");
        });
    }

    @Test
    void aCallThatExpiresIsNeverSent() {
        explore(1, world -> {
            world.queue.add(world.calls[0]);
            world.firstIsLate = true;
            world.queue.add(world.calls[1]);
            world.queue.supervise();
            world.settle();
            if (world.calls[0].outcome() instanceof CommandNotRunException) {
                world.verify(world.sends.get(0) == 0, "sent though it expired");
            } else {
                world.verifyAnswered(0);
            }
            world.verifyAnswered(1);
        });
    }

    @Test
    void anErrorInOneBatchEndsItsCallsAndStrandsNoOthers() {
        explore(1, world -> {
            world.exchangesToFail.set(1);
            world.queue.add(world.calls[0]);
            world.queue.add(world.calls[1]);
            world.settle();
            for (int call = 0; call < 2; call++) {
                if (!(world.calls[call].outcome() instanceof JedisException)) {
                    world.verifyAnswered(call);
                }
            }
        });
    }

    @Test
    void callsThatAreMovedToAnotherQueueAreSentOnce() {
        explore(2, world -> {
            var other = new CallQueue(world, world::fork, world.permits);
            published = other;
            world.queue.add(world.calls[0]);
            world.queue.add(world.calls[1]);
            world.queue.evacuateTo(other);
            world.settle();
            world.verifyAnswered(0);
            world.verifyAnswered(1);
        });
    }
}
