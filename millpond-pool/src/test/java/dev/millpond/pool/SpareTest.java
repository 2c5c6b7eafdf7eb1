package dev.millpond.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a pool lends above its maximum, when its holders wait for a lock whose owner waits for the pool. */
class SpareTest extends PoolFixture {
    private static final class Late extends Loan<Thing> {
        final boolean first;
        final Thing thing;

        Late(Pool<Thing> pool, Duration timeout) throws InterruptedException {
            first = borrowLate(pool, timeout);
            thing = resource();
        }

        Thing end() {
            giveBack();
            return thing;
        }

        Thing endUnclean() {
            giveBack(unused -> later -> {});
            return thing;
        }
    }

    /** The first caller runs its work, and the others wait for that. */
    private interface Guard {
        void run(Runnable work);
    }

    private static final class Monitor implements Guard {
        @Override
        public synchronized void run(Runnable work) {
            work.run();
        }
    }

    private record Locked(Lock lock) implements Guard {
        @Override
        public void run(Runnable work) {
            lock.lock();
            try {
                work.run();
            } finally {
                lock.unlock();
            }
        }
    }

    /** Its waiters stand in a method that the owner has left. */
    private record Helped(Lock lock) implements Guard {
        @Override
        public void run(Runnable work) {
            Lock held = Helper.acquire(lock);
            try {
                work.run();
            } finally {
                held.unlock();
            }
        }
    }

    private static final class Helper {
        static Lock acquire(Lock lock) {
            lock.lock();
            return lock;
        }
    }

    private record Computed(ConcurrentHashMap<String, Boolean> map) implements Guard {
        @Override
        public void run(Runnable work) {
            map.computeIfAbsent("key", key -> {
                work.run();
                return true;
            });
        }
    }

    private record FutureCache(AtomicReference<CompletableFuture<Boolean>> value) implements Guard {
        @Override
        public void run(Runnable work) {
            if (value.compareAndSet(null, new CompletableFuture<>())) {
                load(work);
            } else {
                await();
            }
        }

        private void load(Runnable work) {
            work.run();
            value.get().complete(true);
        }

        private void await() {
            value.get().join();
        }
    }

    enum Kind {
        MONITOR,
        LOCK,
        WRITE_LOCK,
        HELPER,
        MAP,
        FUTURE;

        private Guard guard() {
            return switch (this) {
                case MONITOR -> new Monitor();
                case LOCK -> new Locked(new ReentrantLock());
                case WRITE_LOCK -> new Locked(new ReentrantReadWriteLock().writeLock());
                case HELPER -> new Helped(new ReentrantLock());
                case MAP -> new Computed(new ConcurrentHashMap<>());
                case FUTURE -> new FutureCache(new AtomicReference<>());
            };
        }
    }

    /** One that wants the lock while it holds a resource. */
    private static Caller<Thing> bystander(Pool<Thing> pool, Guard guard, boolean virtual) {
        return Caller.start(virtual, () -> {
            var loan = new Late(pool, FOREVER);
            guard.run(() -> {});
            return loan.end();
        });
    }

    /** Runs {@code work} under the lock, once a bystander has each resource and two more are queued. */
    private static <V> V stalled(Pool<Thing> pool, Guard guard, boolean virtual, Callable<V> work) {
        var locked = new CountDownLatch(1);
        var others = new ArrayList<Caller<Thing>>();
        var crowded = new CompletableFuture<Boolean>();
        var result = new AtomicReference<V>();
        Caller<Boolean> owner = Caller.start(virtual, () -> {
            guard.run(() -> result.set(unchecked(() -> {
                locked.countDown();
                crowded.get();
                return work.call();
            })));
            return true;
        });
        eventually(() -> locked.getCount() == 0);
        while (others.size() < pool.stats().maximumSize() + 2) {
            others.add(bystander(pool, guard, virtual));
        }
        eventually(() -> pool.stats().waiting() == 2 && pool.stats().active() == others.size() - 2);
        crowded.complete(true);
        owner.result();
        Caller.results(others);
        return result.get();
    }

    private static <V> V stalled(Pool<Thing> pool, Callable<V> work) {
        return stalled(pool, Kind.LOCK.guard(), false, work);
    }

    private static <V> V unchecked(Callable<V> work) {
        try {
            return work.call();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    private static Late late(Pool<Thing> pool) {
        return unchecked(() -> new Late(pool, PATIENCE));
    }

    @ParameterizedTest
    @CsvSource({"MONITOR,false", "MAP,false", "LOCK,false", "LOCK,true", "WRITE_LOCK,true", "HELPER,true", "FUTURE,true"
    })
    void theOwnerOfTheLockGetsOneAheadOfThoseWhoWouldKeepIt(Kind kind, boolean virtual) {
        Pool<Thing> pool = pool(2);
        Thing spare = stalled(pool, kind.guard(), virtual, () -> {
            var loan = new Late(pool, PATIENCE);
            assertThat(loan.first).isTrue();
            loan.end();
            var again = new Late(pool, PATIENCE);
            assertThat(again.first).isFalse();
            assertThat(pool.stats().waiting()).isEqualTo(2);
            return again.end();
        });
        assertThat(things).hasSize(3).last().isSameAs(spare);
    }

    @Test
    void itIsKeptForTheNextStallAndLentToNobodyElse() throws Exception {
        Pool<Thing> pool = pool(1);
        Thing spare = stalled(pool, () -> late(pool).end());
        assertThat(stalled(pool, () -> late(pool).end())).isSameAs(spare);
        borrow(pool, 1);
        assertThat(pool.tryGet()).isEmpty();
        eventually(spare::isClosed);
    }

    @Test
    void oneThatNeedsCleaningOrWasEvictedIsNotLentAgain() {
        Pool<Thing> pool = pool(1);
        List<Thing> lent = stalled(pool, () -> {
            Thing unclean = late(pool).endUnclean();
            Late evicted = late(pool);
            pool.evictAll();
            return List.of(unclean, evicted.end(), late(pool).end());
        });
        assertThat(lent).doesNotHaveDuplicates();
        assertThat(mostPlaces).hasValue(2);
    }

    @Test
    void aBorrowerThatKeepsItsSpareCanWaitForAnotherLock() {
        Pool<Thing> pool = pool(1);
        Guard second = Kind.MAP.guard();
        var locked = new CompletableFuture<Boolean>();
        var wanted = new CompletableFuture<Boolean>();
        Caller<Boolean> secondOwner = Caller.start(false, () -> {
            second.run(() -> {
                locked.complete(true);
                wanted.join();
                late(pool).end();
            });
            return true;
        });
        locked.join();
        stalled(pool, () -> {
            Late kept = late(pool);
            wanted.complete(true);
            second.run(() -> {});
            return kept.end();
        });
        secondOwner.result();
        assertThat(mostPlaces).hasValue(3);
    }

    /** Everyone loads an entry of their own, keeps the resource, and then wants one that is last in the queue. */
    @Test
    void loadersThatGoOnToWantTheLockDoNotUseThemUp() {
        Pool<Thing> pool = pool(1);
        Guard shared = Kind.MAP.guard();
        var others = new ArrayList<Caller<Thing>>();
        shared.run(() -> {
            pool.suspend();
            while (others.size() < Spares.MOST + 3) {
                others.add(queued(pool, false, () -> {
                    var loan = new AtomicReference<Late>();
                    Kind.MAP.guard().run(() -> loan.set(late(pool)));
                    shared.run(() -> {});
                    return loan.get().end();
                }));
            }
            Caller.start(() -> {
                eventually(() -> pool.stats().waiting() > others.size());
                pool.resume();
                return true;
            });
            late(pool).end();
        });
        Caller.results(others);
        assertThat(mostPlaces).hasValueLessThan(Spares.MOST);
    }

    private record Service(Pool<Thing> pool) {
        synchronized Thing refresh(Runnable first) {
            first.run();
            return late(pool).end();
        }

        synchronized void rate(Runnable work) {
            work.run();
        }

        Thing place() {
            Late loan = late(pool);
            rate(() -> {});
            return loan.end();
        }
    }

    @Test
    void aWrongGuessIsNotRepeated() {
        Pool<Thing> pool = pool(1);
        var service = new Service(pool);
        var others = new ArrayList<Caller<Thing>>();
        service.refresh(() -> {
            while (others.size() < 4) {
                others.add(Caller.start(false, service::place));
            }
            eventually(() -> pool.stats().waiting() + pool.stats().active() == 4);
        });
        Caller.results(others);
        assertThat(mostPlaces).hasValue(3);
    }

    private static Thing placeFromDepth(int depth, Service service) {
        return depth == 0 ? service.place() : placeFromDepth(depth - 1, service);
    }

    @Test
    void guessesLeaveSomeForAnOwnerThatIsSlowToAsk() {
        Pool<Thing> pool = pool(1);
        var service = new Service(pool);
        var others = new ArrayList<Caller<Thing>>();
        service.rate(() -> {
            while (others.size() < Spares.MOST + 3) {
                int depth = others.size();
                others.add(Caller.start(false, () -> placeFromDepth(depth, service)));
            }
            eventually(() -> pool.stats().active() == 1 + Spares.MOST - 2);
            // Long enough for the guesses that must not be made.
            assertThatThrownBy(() -> pool.get(Duration.ofMillis(500))).isInstanceOf(PoolException.Timeout.class);
            late(pool).end();
        });
        Caller.results(others);
        assertThat(mostPlaces).hasValue(Spares.MOST);
    }

    /** Borrows under its own lock, keeps the resource, and then wants another's. */
    private record Account(Pool<Thing> pool) {
        Thing inTwoMethods(Account other) {
            Late loan = open();
            other.touch();
            return loan.end();
        }

        private synchronized Late open() {
            return unchecked(() -> new Late(pool, FOREVER));
        }

        private synchronized void touch() {}

        Thing inTwoBlocks(Account other) {
            Late loan;
            synchronized (this) {
                loan = late(pool);
            }
            synchronized (other) {
                return loan.end();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anOwnerIsFoundThoughItLooksLikeAWrongGuess(boolean oneMethod) {
        Pool<Thing> pool = pool(1);
        var accounts = List.of(new Account(pool), new Account(pool), new Account(pool));
        var callers = new ArrayList<Caller<Thing>>();
        pool.suspend();
        for (Account account : accounts) {
            Account last = accounts.getLast();
            callers.add(queued(pool, false, () -> oneMethod ? account.inTwoBlocks(last) : account.inTwoMethods(last)));
        }
        pool.resume();
        Caller.results(callers);
        assertThat(mostPlaces).hasValue(3);
    }

    @Test
    void oneOpensAfterThePoolHasShrunkFarBelowWhatIsLent() {
        Pool<Thing> pool = pool(Spares.MOST + 1);
        Thing spare = stalled(pool, () -> {
            pool.resize(1);
            return late(pool).end();
        });
        assertThat(things.indexOf(spare)).isEqualTo(Spares.MOST + 1);
    }

    @Test
    void aParkedOneDoesNotHideADeadlock() {
        Pool<Thing> pool = pool(2);
        stalled(pool, () -> late(pool).end());
        var bothHold = new CyclicBarrier(2);
        Callable<Boolean> nested = () -> pool.use(thing -> {
            bothHold.await();
            try {
                pool.get(Duration.ofSeconds(3)).close();
                return false;
            } catch (PoolException.Deadlock e) {
                return true;
            }
        });
        assertThat(Caller.results(List.of(Caller.start(nested), Caller.start(nested))))
                .containsExactlyInAnyOrder(true, false);
    }

    @Test
    void aLentOneDoesNotHideAnIdleResource() {
        Pool<Thing> pool = pool(1);
        Late kept = stalled(pool, () -> late(pool));
        eventually(() -> pool.hot.slots().length == 1);
        assertThat(unchecked(pool::tryGetOrOpen)).isPresent();
        kept.end();
    }

    @Test
    void evictingLetsOneOpenForAnOwnerWhoseLoginWasRejected() {
        Pool<Thing> pool = pool(1, builder -> builder.failFastOn(failure -> true));
        whileOpening = attempt -> {
            if (attempt == 2) {
                throw new IOException("rejected");
            }
        };
        Caller.start(() -> {
            eventually(() -> pool.stats().openFailures() == 1);
            pool.evictAll();
            return true;
        });
        assertThat(stalled(pool, () -> late(pool).end())).isSameAs(things.get(1));
    }

    @Test
    void aParkedOneMakesWayForTheSuccessorOfADiscardedResource() throws Exception {
        Pool<Thing> pool = pool(1);
        stalled(pool, () -> late(pool).end());
        pool.get().discard();
        pool.get(Duration.ofSeconds(3));
        assertThat(mostPlaces).hasValue(2);
    }

    @Test
    void noneGoesToAnOrdinaryBorrowerOrFromASuspendedPool() {
        Pool<Thing> pool = pool(1);
        Duration brief = Duration.ofMillis(200);
        stalled(pool, () -> {
            assertThatThrownBy(() -> pool.get(brief)).isInstanceOf(PoolException.Timeout.class);
            pool.suspend();
            assertThatThrownBy(() -> new Late(pool, brief)).isInstanceOf(PoolException.Timeout.class);
            pool.resume();
            return true;
        });
        assertThat(things).hasSize(1);
    }

    @Test
    void noneOpensForHoldersThatAreOnlySlow() {
        Pool<Thing> pool = pool(2);
        var reply = new CompletableFuture<Boolean>();
        var latch = new CountDownLatch(1);
        Caller.start(() -> pool.use(thing -> reply.get()));
        Caller.start(() -> pool.use(thing -> latch.await(1, TimeUnit.MINUTES)));
        eventually(() -> pool.stats().active() == 2);
        assertThatThrownBy(() -> new Late(pool, Duration.ofMillis(600))).isInstanceOf(PoolException.Timeout.class);
        reply.complete(true);
        latch.countDown();
        assertThat(things).hasSize(2);
    }

    @Test
    void afterARejectedLoginOnlyALaterBorrowerBringsAnotherAndNobodyIsToldOfIt() {
        Pool<Thing> pool = pool(1, builder -> builder.failFastOn(failure -> true));
        whileOpening = attempt -> {
            if (attempt == 2) {
                throw new IOException("rejected");
            }
        };
        stalled(pool, () -> {
            assertThatThrownBy(() -> new Late(pool, Duration.ofSeconds(2)))
                    .isInstanceOf(PoolException.Timeout.class)
                    .hasNoCause();
            assertThat(attempts).hasValue(2);
            return late(pool).end();
        });
    }
}
