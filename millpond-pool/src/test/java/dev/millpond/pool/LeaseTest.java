package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

class LeaseTest extends PoolFixture {
    @Test
    void opensOnDemandAndReusesWhatWasReturned() throws Exception {
        Pool<Thing> pool = pool(4);
        assertThat(things).isEmpty();
        assertThat(touch(pool)).isSameAs(touch(pool));
    }

    @Test
    void aReturnedLeaseIsDeadAndCannotTouchTheNextLoan() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> old = pool.get();
        old.close();
        Lease<Thing> current = pool.get();

        old.close();
        old.discard();
        old.closeAfter(Thing::close);
        assertThatThrownBy(old::value).isInstanceOf(IllegalStateException.class).hasMessageContaining("has ended");
        assertThatThrownBy(old::replace).isInstanceOf(IllegalStateException.class);
        assertThat(current.value().isClosed()).isFalse();
        assertThat(pool.tryGet()).isEmpty();
    }

    @Test
    void eachLoanGetsAHandleThatKnowsWhenItHasEnded() throws Exception {
        try (Pool<BooleanSupplier> pool = Pool.<BooleanSupplier>builder(() -> () -> true)
                .lendAs((resource, lasts) -> lasts)
                .maximumSize(1)
                .build()) {
            for (int i = 0; i < 3; i++) {
                BooleanSupplier kept = pool.use(handle -> handle);
                try (Lease<BooleanSupplier> next = pool.get()) {
                    BooleanSupplier handle = next.value();
                    assertThat(next.value()).isSameAs(handle);
                    assertThat(kept.getAsBoolean()).isFalse();
                    assertThat(handle.getAsBoolean()).isTrue();
                    next.replace();
                    assertThat(handle.getAsBoolean()).isFalse();
                    assertThat(next.value().getAsBoolean()).isTrue();
                }
            }
        }
    }

    @Test
    void aFailureToMakeAHandleDoesNotShrinkThePool() throws Exception {
        var loans = new AtomicLong();
        Pool<Thing> pool = pool(
                1,
                builder -> builder.lendAs((thing, lasts) -> {
                    if (loans.incrementAndGet() == 1) {
                        throw new UnsupportedOperationException();
                    }
                    return thing;
                }));
        assertThatThrownBy(pool::get).isInstanceOf(UnsupportedOperationException.class);
        assertThat(touch(pool)).isNotSameAs(things.getFirst());
    }

    @Test
    void useReturnsTheResourceWhenTheTaskThrows() throws Exception {
        Pool<Thing> pool = pool(1);
        assertThatThrownBy(() -> pool.use(thing -> {
                    throw new IOException("the task's own");
                }))
                .isInstanceOf(IOException.class);
        assertThat(pool.tryGet()).isPresent();
    }

    @Test
    void tasksThatHoldNothingBetweenUsesAllPauseAtOnce() {
        Pool<Thing> pool = pool(5);
        var allPausing = new CyclicBarrier(100);
        Caller.results(Caller.startMany(100, () -> {
            pool.use(thing -> thing.uses++);
            allPausing.await();
            return pool.use(thing -> thing.uses++);
        }));
        assertThat(things.stream().mapToLong(thing -> thing.uses).sum()).isEqualTo(200);
    }

    @Test
    void tryGetDoesNotWaitButStartsAnOpen() {
        var gate = new CountDownLatch(1);
        whileOpening = attempt -> gate.await();
        Pool<Thing> pool = pool(1);
        assertThat(pool.tryGet()).isEmpty();
        gate.countDown();
        eventually(() -> pool.stats().idle() == 1);
        assertThat(pool.tryGet()).isPresent();
        assertThat(pool.tryGet()).isEmpty();
        assertThat(pool.stats().waiting()).isZero();
    }

    @Test
    void aDiscardedResourceKeepsItsPlaceUntilItIsClosed() throws Exception {
        var gate = new CountDownLatch(1);
        whileClosing = thing -> gate.await();
        Pool<Thing> pool = pool(1, builder -> builder.checkTimeout(FOREVER));
        Lease<Thing> lease = pool.get();
        Thing broken = lease.value();
        lease.discard();
        Caller<Lease<Thing>> next = waiter(pool);
        assertThat(pool.stats().closing()).isEqualTo(1);
        assertThat(pool.stats().opening()).isZero();

        gate.countDown();
        assertThat(next.result().value()).isNotSameAs(broken);
        assertThat(closeReasons).containsExactly(CloseReason.DISCARDED);
        assertThat(mostPlaces).hasValue(1);
    }

    @Test
    void aCloserThatThrowsOrHangsStillGivesThePlaceBack() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.checkTimeout(ofMillis(100)));
        whileClosing = thing -> {
            throw new LinkageError("closer");
        };
        pool.get().discard();
        Lease<Thing> second = pool.get();
        whileClosing = thing -> hang();
        second.discard();
        assertThat(touch(pool)).isSameAs(things.get(2));
    }

    @Test
    void replaceGoesAheadOfTheQueue() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> lease = pool.get();
        Caller<Lease<Thing>> other = waiter(pool);
        lease.replace();
        assertThat(lease.value()).isSameAs(things.get(1));
        assertThat(other.isDone()).isFalse();
        lease.close();
        assertThat(other.result().value()).isSameAs(things.get(1));
    }

    @Test
    void replaceInAClosingPoolEndsTheLease() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> lease = pool.get();
        Caller<Object> closer = Caller.start(Executors.callable(() -> pool.close(FOREVER)));
        eventually(pool::isClosed);
        assertThatThrownBy(lease::replace).isInstanceOf(PoolException.Closed.class);
        assertThatThrownBy(lease::value).isInstanceOf(IllegalStateException.class);
        closer.result();
    }

    @Test
    void resetRunsOncePerLoanOnTheReturningThread() throws Exception {
        var threads = new CopyOnWriteArrayList<Thread>();
        Pool<Thing> pool = pool(1, builder -> builder.reset(thing -> threads.add(Thread.currentThread())));
        Lease<Thing> lease = pool.get();
        lease.close();
        lease.close();
        touch(pool);
        assertThat(threads).containsExactly(Thread.currentThread(), Thread.currentThread());
    }

    @Test
    void aFailedResetDiscardsAndKeepsAnInterrupt() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.reset(thing -> {
                    throw new InterruptedException();
                }));
        Thing first = touch(pool);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(pool.get().value()).isNotSameAs(first);
        assertThat(closeReasons).containsExactly(CloseReason.DISCARDED);
    }

    @Test
    void anErrorInAResetReachesTheCallerAndLosesNoPlace() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.reset(thing -> {
                    throw new LinkageError("reset");
                }));
        assertThatThrownBy(pool.get()::close).isInstanceOf(LinkageError.class);
        assertThat(pool.get().value()).isSameAs(things.get(1));
    }

    @Test
    void closeAfterCleansOffTheCallersPathBeforeTheNextLoan() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.checkTimeout(FOREVER));
        var gate = new CountDownLatch(1);
        Lease<Thing> lease = pool.get();
        lease.closeAfter(thing -> {
            gate.await();
            thing.uses = 42;
        });
        assertThatThrownBy(lease::value).isInstanceOf(IllegalStateException.class);
        Caller<Lease<Thing>> next = waiter(pool);
        gate.countDown();
        assertThat(next.result().value().uses).isEqualTo(42);
    }

    @Test
    void aCallerWaitsForAShortCleanUpAndOpensOnlyBesideALongOne() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.checkTimeout(FOREVER));
        var gate = new CountDownLatch(1);
        var openedAt = new AtomicLong();
        Lease<Thing> lease = pool.get();
        whileOpening = attempt -> openedAt.set(System.nanoTime());
        long start = System.nanoTime();
        lease.closeAfter(thing -> gate.await());
        assertThat(touch(pool)).isSameAs(things.get(1));
        assertThat(openedAt.get() - start).isGreaterThanOrEqualTo(ofMillis(100).toNanos());
        gate.countDown();
    }

    @Test
    void aCleanUpThatHangsIsAbortedAndItsResourceReplaced() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.checkTimeout(ofMillis(100)));
        pool.get().closeAfter(thing -> hang());
        assertThat(touch(pool)).isSameAs(things.get(1));
        assertThat(things.getFirst().aborted).isTrue();
    }

    @Test
    void aHandleOfOnesOwnCanBorrowAgainAfterGivingBack() throws Exception {
        Pool<Thing> pool = pool(1);
        Loan<Thing> handle = new Loan<>() {};
        assertThat(handle.holds()).isFalse();
        for (int round = 0; round < 3; round++) {
            handle.borrow(pool);
            assertThat(handle.resource()).isSameAs(things.getFirst());
            handle.giveBack();
            assertThat(handle.resourceIfHeld()).isNull();
        }
    }

    @Test
    void aHandleBorrowsIfIdleWithoutWaitingOrOvertaking() throws Exception {
        Pool<Thing> pool = pool(1);
        Loan<Thing> handle = new Loan<>() {};
        eventually(() -> handle.borrowIfIdle(pool));
        handle.giveBack(thing -> cleaned -> {});
        eventually(() -> pool.stats().idle() == 1);
        assertThat(handle.borrowIfIdle(pool)).isTrue();
        Caller<Lease<Thing>> next = waiter(pool);
        handle.giveBack();
        assertThat(handle.borrowIfIdle(pool)).isFalse();
        next.result().close();
        awaitCold(pool);
        assertThat(handle.borrowIfIdle(pool)).isTrue();
        assertThat(pool.stats().timeouts()).isZero();
    }

    @Test
    void aWaiterIsLeftToACleanUpOnlyForAMomentBeforeAnotherResourceOpens() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.checkTimeout(FOREVER));
        var gate = new CountDownLatch(1);
        Lease<Thing> lease = pool.get();
        long start = System.nanoTime();
        lease.closeAfter(thing -> gate.await());
        assertThat(touch(pool)).isSameAs(things.get(1));
        assertThat(since(start)).isGreaterThanOrEqualTo(ofMillis(100));
        gate.countDown();
    }

    @Test
    void aLoanCanPassItsResourceOnAndWaitersCanBeTurnedAway() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> first = pool.get();
        Loan<Thing> second = new Loan<>() {};
        second.takeOver(first);
        first.close();
        Caller<Lease<Thing>> refused = waiter(pool);
        var gone = new IOException("gone");
        pool.refuseWaiters(gone);
        assertThat(refused.failure())
                .isInstanceOf(PoolException.OpenFailed.class)
                .hasCause(gone);
        Caller<Lease<Thing>> later = waiter(pool);
        second.giveBack();
        assertThat(later.result().value()).isSameAs(things.getFirst());
    }

    @Test
    void anAbandonedResourceIsAbortedAndReplaced() throws Exception {
        Pool<Thing> pool = pool(1);
        pool.get().abandonResource();
        assertThat(touch(pool)).isSameAs(things.get(1));
        assertThat(things.getFirst().aborted).isTrue();
    }

    @Test
    void aClosedResourceCanBeCollected() throws Exception {
        try (Pool<Object> pool = Pool.builder(Object::new).build()) {
            touch(pool);
            var resource = new WeakReference<>(touch(pool));
            pool.evictAll();
            eventually(() -> {
                System.gc();
                return resource.refersTo(null);
            });
        }
    }
}
