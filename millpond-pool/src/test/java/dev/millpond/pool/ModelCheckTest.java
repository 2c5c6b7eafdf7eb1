package dev.millpond.pool;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.internal.SpinLock;
import dev.millpond.pool.internal.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.logging.Level;
import org.jetbrains.lincheck.Lincheck;
import org.jetbrains.lincheck.LincheckSettings;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/**
 * Lincheck explores the interleavings of each scenario, on the real engine.
 *
 * <p>Its clock stands still and no housekeeper runs, so nothing rescues a waiter that the engine forgot: Lincheck
 * reports that as a hang. It assumes sequential consistency and lets a park return early, so visibility and the
 * unparks themselves are left to {@link StressTest}. {@code -Dmillpond.interleavings=20000} searches for longer.
 */
@Isolated
class ModelCheckTest {
    private static final int INTERLEAVINGS = Integer.getInteger("millpond.interleavings", 80);

    /** Lincheck switches threads only at objects that it has seen shared, as a static field shares them. */
    @SuppressWarnings("unused")
    private static volatile Object published;

    private interface Step {
        void run() throws Exception;
    }

    private static final class Resource {
        volatile int holders;
        int uses;
    }

    /** One run's pool and threads. The pool's jobs run on platform threads, which Lincheck schedules. */
    private static final class World extends PoolThreads {
        final AtomicInteger places = new AtomicInteger();
        final AtomicInteger opensToFail = new AtomicInteger();
        final Pool<Resource> pool;

        private final List<Thread> workers = new ArrayList<>();
        private volatile Throwable failure;
        private Runnable firstOpen;
        private int awaited;

        World(int size) {
            this(size, builder -> builder);
        }

        World(int size, UnaryOperator<PoolBuilder<Resource>> settings) {
            super("model");
            PoolBuilder<Resource> builder = Pool.builder(() -> open(size))
                    .name("model")
                    .maximumSize(size)
                    .closeWith(resource -> {
                        verify(resource.holders == 0, "closed while in use");
                        places.decrementAndGet();
                    });
            pool = settings.apply(builder).build(name -> this);
        }

        private Resource open(int size) throws IOException {
            verify(places.incrementAndGet() <= size, "more places taken than the maximum");
            if (opensToFail.getAndDecrement() > 0) {
                places.decrementAndGet();
                throw new IOException("refused");
            }
            return new Resource();
        }

        /** Lincheck knows a monitor, and would spend its search on the turns of a spin. */
        @Override
        SpinLock newLock() {
            return new SpinLock() {
                @Override
                public synchronized <R> R call(Supplier<R> section) {
                    return section.get();
                }
            };
        }

        @Override
        void execute(Runnable task) {
            if (firstOpen == null) {
                firstOpen = task;
            } else if (task instanceof Job) {
                fork(task::run);
            }
        }

        @Override
        void executeVirtual(Runnable task) {
            execute(task);
        }

        @Override
        void set(Timer timer, long nanos) {}

        void fork(Step step) {
            var thread = new Thread(() -> {
                try {
                    step.run();
                } catch (Exception e) {
                    failure = e;
                }
            });
            synchronized (workers) {
                workers.add(thread);
            }
            thread.start();
        }

        /** Waits for every thread, the pool's included. */
        void settle() throws InterruptedException {
            while (true) {
                Thread next;
                synchronized (workers) {
                    if (awaited == workers.size()) {
                        break;
                    }
                    next = workers.get(awaited++);
                }
                next.join();
            }
            if (failure != null) {
                throw new AssertionError(failure);
            }
        }

        void verify(boolean holds, String otherwise) {
            if (!holds) {
                failure = new AssertionError(otherwise);
            }
        }

        /** Opens the first resource and borrows it, all on this thread, so that the search is spent on the scenario. */
        Lease<Resource> lease() throws InterruptedException {
            verify(pool.tryGet().isEmpty(), "not the first");
            firstOpen.run();
            return pool.get();
        }

        void use(Lease<Resource> lease) {
            Resource resource = lease.value();
            verify(resource.holders == 0, "two holders");
            resource.holders = 1;
            resource.uses++;
            resource.holders = 0;
            lease.close();
        }

        void borrowAndUse() throws InterruptedException {
            use(pool.get());
        }

        void awaitWaiters(int count) {
            while (pool.stats().waiting() < count) {
                Thread.onSpinWait();
            }
        }

        void finish() throws InterruptedException {
            settle();
            PoolStats stats = pool.stats();
            verify(stats.active() + stats.waiting() + stats.opening() + stats.closing() == 0, "not at rest");
            verify(stats.idle() == places.get() && stats.size() == places.get(), "a resource was lost");
            settle();
        }
    }

    /** Logging sets itself up on first use, and Lincheck needs every run to repeat exactly. */
    @BeforeEach
    void silenceTheLog() {
        PoolFixture.LOG.setLevel(Level.OFF);
        assertThat(Listeners.LOG.isLoggable(System.Logger.Level.WARNING)).isFalse();
    }

    @AfterEach
    void restoreTheLog() {
        PoolFixture.LOG.setLevel(null);
    }

    private static void explore(Step scenario) {
        // The public entry point takes any loop of 50 turns for a livelock, and the hints have one of 256.
        var settings = new LincheckSettings(false, 3, 300, 20);
        Lincheck.runConcurrentTestInternal$lincheck(INTERLEAVINGS, settings, () -> {
            try {
                scenario.run();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        });
    }

    @Test
    void aResourceHasOneHolderWhenBorrowersRace() {
        explore(() -> {
            var world = new World(1);
            world.lease().close();
            var theirs = new AtomicReference<Optional<Lease<Resource>>>();
            world.fork(() -> theirs.set(world.pool.tryGet()));
            Optional<Lease<Resource>> mine = world.pool.tryGet();
            world.settle();
            world.verify(mine.isPresent() != theirs.get().isPresent(), "two holders, or none");
            mine.or(theirs::get).ifPresent(world::use);
            world.finish();
        });
    }

    /** The race inside the scenario above, alone, so that few interleavings reach every order of it. */
    @Test
    void aFreeSlotIsTakenOnce() {
        explore(() -> {
            var world = new World(1);
            world.lease().close();
            Slot<Resource> slot = world.pool.hot.slots()[0];
            var theirs = new AtomicReference<Long>();
            published = slot;
            world.fork(() -> theirs.set(slot.tryTake()));
            long mine = slot.tryTake();
            world.settle();
            world.verify((mine == Slot.NO_TICKET) != (theirs.get() == Slot.NO_TICKET), "two holders, or none");
            world.verify(slot.tryFree(Math.max(mine, theirs.get())), "the winner's ticket is no good");
            world.finish();
        });
    }

    @Test
    void placesStayWithinTheMaximumAndComeBackAfterADiscardAndAFailedOpen() {
        explore(() -> {
            var world = new World(1);
            Lease<Resource> broken = world.lease();
            world.opensToFail.set(1);
            world.fork(world::borrowAndUse);
            broken.discard();
            while (world.pool.stats().openFailures() == 0) {
                Thread.onSpinWait();
            }
            world.pool.evictAll(); // Makes the retry due, which the still clock never would.
            world.finish();
        });
    }

    @Test
    void aReturnGoesToTheLongestWaiterAndNotToANewcomer() {
        explore(() -> {
            var world = new World(1);
            Lease<Resource> held = world.lease();
            world.fork(() -> {
                Lease<Resource> lease = world.pool.get();
                world.verify(lease.value().uses == 0, "the first waiter was overtaken");
                world.use(lease);
            });
            world.awaitWaiters(1);
            world.fork(world::borrowAndUse);
            world.awaitWaiters(2);
            held.close();
            world.borrowAndUse();
            world.finish();
        });
    }

    @Test
    void aWaiterThatRacesWithAReturnIsServed() {
        explore(() -> {
            var world = new World(1);
            Lease<Resource> held = world.lease();
            world.fork(held::close);
            world.borrowAndUse();
            world.finish();
        });
    }

    @Test
    void aTimeoutOrAnInterruptThatRacesWithAHandOffLosesNothing() {
        explore(() -> {
            var world = new World(1);
            Lease<Resource> held = world.lease();
            world.fork(() -> {
                try {
                    world.use(world.pool.get(Duration.ZERO));
                } catch (PoolException.Timeout expected) {
                    Thread.currentThread().interrupt();
                    try {
                        world.borrowAndUse();
                    } catch (InterruptedException interrupted) {
                        // As good an outcome as being served.
                    }
                }
            });
            held.close();
            world.finish();
        });
    }

    @Test
    void racingClosesEndOneLoanOnceAndNeverTheNext() {
        explore(() -> {
            var resets = new AtomicInteger();
            var world = new World(1, builder -> builder.reset(resource -> resets.incrementAndGet()));
            Lease<Resource> old = world.lease();
            resets.set(0);
            world.fork(old::close);
            old.close();
            Lease<Resource> next = world.pool.get();
            old.discard();
            world.settle();
            world.verify(!old.holds() && next.holds(), "a dead lease touched the next loan");
            world.verify(resets.get() == 1, "the reset ran twice");
            next.close();
            world.finish();
        });
    }

    @Test
    void anEvictionThatRacesWithAReturnStillClosesTheResource() {
        explore(() -> {
            var world = new World(1);
            Lease<Resource> held = world.lease();
            world.fork(() -> world.use(held));
            world.pool.evictAll();
            world.settle();
            world.verify(world.places.get() == 0, "an evicted resource stayed open");
            world.finish();
        });
    }
}
