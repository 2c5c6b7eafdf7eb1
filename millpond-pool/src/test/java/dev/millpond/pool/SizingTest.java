package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.internal.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class SizingTest extends PoolFixture {
    /** Shows when the housekeeper has run, and when it has stopped. */
    private static final class WatchedThreads extends PoolThreads {
        final AtomicLong runs = new AtomicLong();
        volatile boolean timerIsOff;
        private volatile boolean set;

        WatchedThreads() {
            super("watched");
        }

        @Override
        Timer timer(Runnable task) {
            return super.timer(() -> {
                set = false;
                task.run();
                timerIsOff = !set;
                runs.incrementAndGet();
            });
        }

        @Override
        void set(Timer timer, long nanos) {
            set = true;
            timerIsOff = false;
            super.set(timer, nanos);
        }
    }

    @Test
    void theMinimumIsKeptReadyAsFarAsTheMaximumAllows() throws Exception {
        Pool<Thing> pool = pool(5, builder -> builder.minimumIdle(2));
        eventually(() -> pool.stats().idle() == 2);
        borrow(pool, 2);
        eventually(() -> pool.stats().idle() == 2);
        borrow(pool, 2);
        eventually(() -> pool.stats().idle() == 1);
        assertThat(mostPlaces).hasValue(5);
    }

    @Test
    void aMinimumRaisedJustAfterAFailedOpenIsStillReached() throws Exception {
        whileOpening = attempt -> {
            throw new IOException("connection refused");
        };
        var threads = new WatchedThreads();
        Pool<Thing> pool = pool(16, builder -> builder.minimumIdle(16), threads);
        eventually(() -> pool.stats().openFailures() > 6);
        pool.resize(0, 16);
        eventually(() -> pool.stats().opening() == 0);
        whileOpening = attempt -> {};
        eventually(() -> threads.timerIsOff);
        pool.resize(2, 16);
        eventually(() -> pool.stats().idle() >= 2);
    }

    @Test
    void idleResourcesCloseDownToTheMinimum() throws Exception {
        var threads = new WatchedThreads();
        Pool<Thing> pool = pool(6, builder -> builder.minimumIdle(2).idleTimeout(ofMillis(300)), threads);
        borrow(pool, 6).forEach(Lease::close);
        eventually(() -> closeReasons.size() == 4);
        // Both survivors were as idle as the rest, so the next round would close them if it could.
        long rounds = threads.runs.get();
        eventually(() -> threads.runs.get() > rounds + 2);
        assertThat(closeReasons).hasSize(4).containsOnly(CloseReason.IDLE);
        assertThat(pool.stats().size()).isEqualTo(2);
    }

    @Test
    void aPoolShrinksUnderLightLoadFromEverNewThreads() throws Exception {
        Pool<Thing> pool = pool(32, builder -> builder.idleTimeout(ofMillis(500)));
        borrow(pool, 32).forEach(Lease::close);
        eventually(() -> {
            for (int i = 0; i < 32; i++) {
                Caller.start(() -> touch(pool)).result();
            }
            return pool.stats().size() <= 2;
        });
    }

    @Test
    void renewalDoesNotKeepAnUnusedPoolFromShrinking() throws Exception {
        Pool<Thing> pool =
                pool(3, builder -> builder.maximumLifetime(ofMillis(200)).idleTimeout(ofSeconds(1)));
        borrow(pool, 3).forEach(Lease::close);
        eventually(
                () -> closeReasons.contains(CloseReason.IDLE) && things.stream().allMatch(Thing::isClosed));
    }

    @Test
    void withRoomASuccessorOpensBeforeAnExpiredResourceCloses() throws Exception {
        Pool<Thing> pool = pool(8, builder -> builder.minimumIdle(3).maximumLifetime(ofMillis(200)));
        eventually(() -> pool.stats().size() >= 3);
        eventually(() -> {
            assertThat(pool.stats().size()).isGreaterThanOrEqualTo(3);
            return closeReasons.size() >= 9;
        });
        assertThat(closeReasons).containsOnly(CloseReason.EXPIRED);
    }

    @Test
    void aFullPoolRenewsOneResourceAtATime() throws Exception {
        Pool<Thing> pool = pool(5, builder -> builder.maximumLifetime(ofMillis(300)));
        whileOpening = attempt -> Thread.sleep(attempt > 5 ? 150 : 0);
        pool.fill();
        eventually(() -> {
            assertThat(pool.stats().size()).isGreaterThanOrEqualTo(4);
            return things.subList(0, 5).stream().allMatch(Thing::isClosed);
        });
        assertThat(mostPlaces).hasValue(5);
    }

    @Test
    void expiryDoesNotDrainAPoolThatCannotOpen() throws Exception {
        whileOpening = attempt -> {
            if (attempt > 4) {
                throw new IOException("too many connections");
            }
        };
        Pool<Thing> pool = pool(4, builder -> builder.minimumIdle(4).maximumLifetime(ofMillis(200)));
        eventually(() -> pool.stats().openFailures() >= 6);
        assertThat(pool.stats().size()).isEqualTo(3);
    }

    @Test
    void anExpiredResourceStaysWithItsHolder() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.maximumLifetime(ofMillis(100)));
        Lease<Thing> lease = pool.get();
        eventually(() -> pool.stats().opened() >= 2);
        Thing old = lease.value();
        assertThat(old.isClosed()).isFalse();
        lease.close();
        eventually(old::isClosed);
    }

    @Test
    void lifetimesAreSpreadOverTheirLastTenth() throws Exception {
        Duration lifetime = ofMinutes(100);
        Pool<Thing> pool = pool(64, builder -> builder.maximumLifetime(lifetime));
        var left = new ArrayList<Duration>();
        borrow(pool, 64);
        for (Slot<Thing> slot : pool.hot.slots()) {
            left.add(since(slot.expiresAt).negated());
        }
        assertThat(Collections.max(left)).isBetween(ofMinutes(95), lifetime);
        assertThat(Collections.min(left)).isBetween(ofMinutes(89), ofMinutes(95));
    }

    @Test
    void growingServesWaiters() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        Caller<Lease<Thing>> next = waiter(pool);
        pool.resize(0, 2);
        assertThat(next.result().value()).isNotSameAs(held.value());
    }

    @Test
    void shrinkingClosesIdleResourcesNowAndLentOnesOnReturn() throws Exception {
        Pool<Thing> pool = pool(4, builder -> builder.minimumIdle(4));
        List<Lease<Thing>> leases = borrow(pool, 4);
        Thing idle = leases.getLast().value();
        leases.removeLast().close();
        pool.resize(1);
        eventually(idle::isClosed);
        assertThat(leases).noneMatch(lease -> lease.value().isClosed());
        leases.forEach(Lease::close);
        eventually(() -> closeReasons.size() == 3);
        assertThat(pool.stats())
                .extracting("size", "minimumIdle", "maximumSize")
                .containsExactly(1, 1, 1);
    }

    @Test
    void evictAllReplacesIdleLentAndHalfOpenResources() throws Exception {
        Pool<Thing> pool = pool(3);
        List<Lease<Thing>> leases = borrow(pool, 2);
        var gate = new CountDownLatch(1);
        whileOpening = attempt -> gate.await();
        assertThat(pool.tryGet()).isEmpty();
        leases.getFirst().close();

        pool.evictAll();
        gate.countDown();
        assertThat(leases.getLast().value().isClosed()).isFalse();
        leases.getLast().close();
        eventually(() -> closeReasons.size() == 3);
        assertThat(closeReasons).containsOnly(CloseReason.EVICTED);
        assertThat(touch(pool)).isSameAs(things.get(3));
    }
}
