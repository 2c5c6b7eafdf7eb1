package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofNanos;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Everything at once, on real threads. A seed fixes each thread's choices, though not their timing. {@code
 * -Dmillpond.stress=PT1M} runs each seed for longer.
 */
@Isolated
@SuppressWarnings("ThreadPriorityCheck") // Yields only stir the schedule.
class StressTest extends PoolFixture {
    private static final Duration LENGTH = Duration.parse(System.getProperty("millpond.stress", "PT0.8S"));
    private static final int LARGEST = 8;

    private final Map<Thing, Thread> holders = new ConcurrentHashMap<>();
    private final LongAdder uses = new LongAdder();
    private final LongAdder timeouts = new LongAdder();
    private final LongAdder interrupts = new LongAdder();

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4})
    void invariantsHoldThroughTimeoutsInterruptsFailedOpensResizesAndClose(int seed) throws Exception {
        var faults = new Random(seed);
        whileOpening = attempt -> {
            Thread.yield();
            if (faults.nextInt(8) == 0) {
                throw new IOException("connection refused");
            }
        };
        whileClosing = thing -> Thread.yield();
        Pool<Thing> pool = pool(LARGEST, builder -> {
            builder.check(thing -> !holders.containsKey(thing) && faults.nextInt(20) > 0)
                    .checkAfterIdle(ofMillis(seed % 4 == 3 ? 1 : 500))
                    .maximumLifetime(ofMillis(200));
            return seed % 2 == 0 ? builder.reset(thing -> Thread.yield()) : builder;
        });
        // Few callers keep crossing between the lock-free path and the queue; many keep the queue long.
        var random = new SplittableRandom(seed);
        var callers = new ArrayList<Caller<Boolean>>();
        for (int i = 0; i < (seed <= 2 ? 6 : 200); i++) {
            SplittableRandom own = random.split();
            callers.add(Caller.start(i % 50 > 0, () -> work(pool, own)));
        }
        long start = System.nanoTime();
        while (since(start).compareTo(LENGTH) < 0 || !sawEverything(pool)) {
            disturb(pool, callers, random);
            LockSupport.parkNanos(random.nextInt(500_000));
            assertThat(since(start)).isLessThan(LENGTH.plus(PATIENCE));
        }

        pool.resize(0, LARGEST);
        assertThat(Caller.start(Executors.callable(() -> pool.close(FOREVER))).result())
                .isNull();
        assertThat(Caller.results(callers)).containsOnly(true);
        assertThat(things).allMatch(Thing::isClosed).noneMatch(thing -> thing.aborted);
        assertThat(things.stream().mapToLong(thing -> thing.uses).sum()).isEqualTo(uses.sum());
        assertThat(pool.stats().borrows()).isEqualTo(uses.sum());
        assertThat(pool.stats().timeouts()).isEqualTo(timeouts.sum());
        assertThat(mostPlaces.get()).isLessThanOrEqualTo(LARGEST);
    }

    /** With no disturbance to set things moving again, one forgotten waiter stops the run. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void twoThreadsThatKeepCollidingNeverLoseAWakeUp(boolean virtual) {
        Pool<Thing> pool = pool(1, builder -> builder.borrowTimeout(FOREVER));
        var together = new CyclicBarrier(2);
        Callable<Boolean> collide = () -> {
            for (int round = 0; round < 200; round++) {
                together.await();
                for (int i = 0; i < 50; i++) {
                    pool.use(thing -> thing.uses++);
                }
            }
            return true;
        };
        Caller.results(List.of(Caller.start(virtual, collide), Caller.start(collide)));
        assertThat(things.getFirst().uses).isEqualTo(20_000);
    }

    private boolean sawEverything(Pool<Thing> pool) {
        return timeouts.sum() > 0 && interrupts.sum() > 0 && pool.stats().openFailures() > 0 && uses.sum() > 1000;
    }

    private static void disturb(Pool<Thing> pool, List<Caller<Boolean>> callers, SplittableRandom random) {
        switch (random.nextInt(20)) {
            case 0, 1 -> pool.resize(random.nextInt(2), 1 + random.nextInt(LARGEST));
            case 2 -> pool.evictAll();
            case 3 -> pool.suspectAll();
            case 4 -> {
                pool.suspend();
                Thread.yield();
                pool.resume();
            }
            default -> callers.get(random.nextInt(callers.size())).thread().interrupt();
        }
    }

    private boolean work(Pool<Thing> pool, SplittableRandom random) {
        while (true) {
            try {
                Optional<Lease<Thing>> borrowed = switch (random.nextInt(10)) {
                    case 0 -> pool.tryGet();
                    case 1 -> Optional.of(pool.get(ofNanos(random.nextInt(200_000))));
                    default -> Optional.of(pool.get(FOREVER));
                };
                if (borrowed.isPresent()) {
                    useAndEnd(borrowed.get(), random);
                }
            } catch (PoolException.Timeout e) {
                timeouts.increment();
            } catch (InterruptedException e) {
                interrupts.increment();
            } catch (PoolException.Closed e) {
                return true;
            }
        }
    }

    private void useAndEnd(Lease<Thing> lease, SplittableRandom random) throws InterruptedException {
        try (lease) {
            use(lease.value(), random);
            switch (random.nextInt(400)) {
                case 0 -> lease.discard();
                case 1, 2 -> lease.closeAfter(thing -> Thread.yield());
                case 3 -> {
                    lease.replace();
                    use(lease.value(), random);
                }
                default -> lease.close();
            }
        }
    }

    private void use(Thing thing, SplittableRandom random) {
        // The plain write comes outside the map's ordering, so that only the pool makes it visible.
        long before = thing.uses;
        assertThat(holders.put(thing, Thread.currentThread())).isNull();
        if (random.nextInt(4) == 0) {
            Thread.yield();
        }
        assertThat(thing.isClosed()).isFalse();
        holders.remove(thing);
        uses.increment();
        thing.uses = before + 1;
    }
}
