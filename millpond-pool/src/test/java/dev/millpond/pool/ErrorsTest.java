package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.internal.SpinLock;
import dev.millpond.pool.internal.Timer;
import dev.millpond.testkit.ChildJvm;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever step an error strikes, the pool comes back to its full size, and no resource has two holders. */
class ErrorsTest extends PoolFixture {
    private static final int SIZE = 3;

    /** Fails to start threads, set timers and take the lock, before or after the fact. */
    private static final class Failing extends PoolThreads {
        final AtomicInteger injected = new AtomicInteger();
        volatile boolean failing;
        private final Random random;

        Failing(int seed) {
            super("failing");
            random = new Random(seed);
        }

        private void around(Runnable step) {
            mayFail();
            step.run();
            mayFail();
        }

        private void mayFail() {
            if (failing && random.nextInt(40) == 0) {
                injected.incrementAndGet();
                throw new OutOfMemoryError("injected");
            }
        }

        @Override
        SpinLock newLock() {
            return new SpinLock() {
                @Override
                public <R> R call(Supplier<R> section) {
                    mayFail();
                    R result = super.call(section);
                    mayFail();
                    return result;
                }
            };
        }

        @Override
        void execute(Runnable task) {
            around(() -> super.execute(task));
        }

        @Override
        void executeVirtual(Runnable task) {
            around(() -> super.executeVirtual(task));
        }

        @Override
        void set(Timer timer, long nanos) {
            around(() -> super.set(timer, nanos));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void errorsInTheBackgroundAndInCallersLoseNothing(int seed) throws Exception {
        var threads = new Failing(seed);
        Pool<Thing> pool = pool(
                SIZE,
                builder -> builder.borrowTimeout(FOREVER).check(Thing::check).checkAfterIdle(ofMillis(seed - 1)),
                threads);
        var stop = new AtomicBoolean();
        var turns = new AtomicInteger();
        threads.failing = true;
        List<Caller<Boolean>> callers = Caller.startMany(8, () -> {
            while (!stop.get()) {
                try (Lease<Thing> lease = pool.get()) {
                    assertThat(lease.value().isClosed()).isFalse();
                    end(pool, lease, turns.incrementAndGet());
                } catch (OutOfMemoryError injected) {
                    // The caller's own request may fail.
                }
            }
            return true;
        });
        try {
            eventually(() -> threads.injected.get() >= 150);
        } finally {
            // JUnit gives up its whole run if the clean-up meets an OutOfMemoryError.
            threads.failing = false;
            stop.set(true);
        }
        Caller.results(callers);
        assertWhole(pool);
    }

    private static void end(Pool<Thing> pool, Lease<Thing> lease, int turn) throws InterruptedException {
        switch (turn % 8) {
            case 0 -> lease.discard();
            case 1 -> lease.closeAfter(thing -> thing.uses++);
            case 2 -> lease.replace();
            case 3 -> pool.suspectAll();
            case 4 -> pool.evictAll();
            default -> lease.close();
        }
    }

    private void assertWhole(Pool<Thing> pool) throws InterruptedException {
        List<Lease<Thing>> all = Caller.start(() -> borrow(pool, SIZE)).result();
        assertThat(all).extracting(Lease::value).doesNotHaveDuplicates().noneMatch(Thing::isClosed);
        eventually(() -> pool.stats().waiting() == 0);
        assertThat(mostPlaces.get()).isLessThanOrEqualTo(SIZE);
        all.forEach(Lease::close);
    }

    @Test
    void aCloseThatFindsTheHeapFullIsMadeAgain() throws Exception {
        var tries = new AtomicInteger();
        Pool<Thing> pool = pool(
                1,
                builder -> builder.closeWith(thing -> {
                    if (tries.incrementAndGet() == 1) {
                        throw new OutOfMemoryError("injected");
                    }
                    thing.close();
                }));
        pool.get().discard();
        eventually(things.getFirst()::isClosed);
    }

    /** Interpreted, every call has a frame, so the overflow strikes each in turn. */
    @Test
    void aStackThatOverflowsAtAnyCallLosesNothing() throws Exception {
        ChildJvm.run(ErrorsTest.class, List.of("-Xint", "-XX:+UseSerialGC"));
    }

    public static void main(String[] arguments) throws Exception {
        var test = new ErrorsTest();
        Pool<Thing> pool = test.pool(SIZE, builder -> builder.check(Thing::check));
        // With others always waiting, each borrow queues and each return hands over.
        var stop = new AtomicBoolean();
        List<Caller<Boolean>> others = Caller.startMany(2 * SIZE, () -> {
            while (!stop.get()) {
                pool.use(thing -> {
                    Thread.sleep(Duration.ofNanos(100_000));
                    return true;
                });
            }
            return true;
        });
        for (int turn = 0; turn < 6; turn++) {
            var overflow = new Overflow(pool, turn);
            overflow.atDepth(); // Loads the classes, which the JVM cannot try twice.
            Caller.start(Thread.ofPlatform().daemon().stackSize(1 << 18), overflow::descend)
                    .result();
            assertThat(overflow.overflows).isGreaterThan(3);
        }
        stop.set(true);
        Caller.results(others);
        test.assertWhole(pool);
        test.everyThingIsClosedOnce();
    }

    /** Goes to the end of the stack, and tries a loan in each frame on the way back until several have worked. */
    private static final class Overflow {
        private final Pool<Thing> pool;
        private final int turn;
        private Lease<Thing> held;
        private int successes;
        int overflows;

        Overflow(Pool<Thing> pool, int turn) {
            this.pool = pool;
            this.turn = turn;
        }

        @SuppressWarnings("InfiniteRecursion")
        boolean descend() throws InterruptedException {
            try {
                descend();
            } catch (StackOverflowError end) {
                successes = 0;
            }
            if (successes < 10) {
                try {
                    atDepth();
                    successes++;
                } catch (StackOverflowError e) {
                    overflows++;
                }
            }
            return true;
        }

        void atDepth() throws InterruptedException {
            held = pool.get();
            try {
                deeper(12);
            } finally {
                held.close();
            }
        }

        /** A borrow goes deeper than most returns, which would otherwise never overflow. */
        private void deeper(int frames) throws InterruptedException {
            if (frames > 0) {
                deeper(frames - 1);
            } else {
                end(pool, held, turn);
            }
        }
    }
}
