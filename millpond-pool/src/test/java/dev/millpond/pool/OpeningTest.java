package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.RedisServer;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Isolated, since an open gets a virtual thread only while other tests leave a carrier free. */
@Isolated
class OpeningTest extends PoolFixture {
    private static final class WrongPassword extends Exception {
        WrongPassword() {
            super("password rejected");
        }
    }

    private static final Action<Integer> REFUSE = attempt -> {
        throw new IOException("connection refused");
    };
    private static final Action<Integer> REJECT = attempt -> {
        throw new WrongPassword();
    };

    private Pool<Thing> failingFast(int size) {
        return pool(
                size,
                builder -> builder.failFastOn(WrongPassword.class::isInstance).borrowTimeout(FOREVER));
    }

    @Test
    void slowOpensRunSideBySideUpToTheMaximum() {
        var allOpening = new CountDownLatch(20);
        whileOpening = attempt -> {
            allOpening.countDown();
            allOpening.await();
        };
        Pool<Thing> pool = pool(20, builder -> builder.openTimeout(FOREVER));
        Caller.results(Caller.startMany(60, () -> touch(pool)));
        assertThat(mostPlaces).hasValue(20);
    }

    @Test
    void aNewPoolOpensForItsFirstCallerBeforeItsMinimum() {
        var first = new CountDownLatch(1);
        whileOpening = attempt -> first.await();
        long start = System.nanoTime();
        Pool<Thing> pool = pool(10, builder -> builder.minimumIdle(10).openTimeout(FOREVER));
        Caller<Lease<Thing>> caller = waiter(pool);
        // Each second of silence starts one more, in case those before it hang.
        assertThat(pool.stats().opening()).isBetween(1, 1 + (int) since(start).toSeconds());
        first.countDown();
        caller.result().close();
        eventually(() -> pool.stats().idle() == 10);
    }

    @Test
    void aFailureNamesTheConnectionErrorThatADriverWrapped() {
        whileOpening = attempt -> {
            throw new IOException("The attempt failed.", new ConnectException("No route to db7"));
        };
        Pool<Thing> pool = pool(1, builder -> builder.failFastOn(failure -> true));
        assertThatThrownBy(pool::get).hasMessageContaining("The attempt failed. (No route to db7)");
    }

    @Test
    void aHungOpenDoesNotHoldUpItsWaiterWhileThereIsRoom() throws Exception {
        whileOpening = attempt -> {
            if (attempt == 1) {
                hang();
            }
        };
        Pool<Thing> pool = pool(2, builder -> builder.openTimeout(FOREVER));
        assertThat(touch(pool)).isSameAs(things.getFirst());
    }

    @Test
    void aSwallowedLoginIsGivenUpAndItsSocketClosed() throws Exception {
        try (var redis = RedisServer.start();
                var relay = FaultRelay.to(redis)) {
            relay.swallowLogins(1);
            Callable<Socket> login = () -> {
                var socket = new Socket(relay.address().getAddress(), relay.port());
                socket.getOutputStream().write(new byte[] {'P', 'I', 'N', 'G', '\n'});
                assertThat(socket.getInputStream().read()).isEqualTo('+');
                return socket;
            };
            try (Pool<Socket> pool = Pool.builder(login)
                    .maximumSize(1)
                    .openTimeout(ofMillis(500))
                    .build()) {
                assertThat(touch(pool).isClosed()).isFalse();
                assertThat(relay.acceptedFlows()).isGreaterThan(1);
                eventually(() -> relay.openFlows() == 1);
            }
        }
    }

    @Test
    void anOpenThatIgnoresItsInterruptIsLeftBehindAndItsLateResultClosed() throws Exception {
        var stuck = new Semaphore(0);
        whileOpening = attempt -> stuck.acquireUninterruptibly(attempt == 1 ? 1 : 0);
        Pool<Thing> pool = pool(1, builder -> builder.openTimeout(ofMillis(50)));
        Lease<Thing> lease = pool.get();
        stuck.release();
        eventually(() -> things.size() == 2 && things.get(1).isClosed());
        assertThat(lease.value()).isSameAs(things.getFirst());
        assertThat(pool.stats().size()).isEqualTo(1);
    }

    @Test
    void anOpenALittleSlowerThanItsLimitSucceedsInTheEnd() throws Exception {
        whileOpening = attempt -> Thread.sleep(250);
        Pool<Thing> pool = pool(1, builder -> builder.openTimeout(ofMillis(100)));
        assertThat(touch(pool)).isSameAs(things.getFirst());
    }

    @Test
    void waitingForAnOpenCountsAgainstTheSameDeadline() {
        whileOpening = attempt -> hang();
        Pool<Thing> pool = pool(2, builder -> builder.openTimeout(FOREVER));
        assertThat(Caller.startMany(20, () -> pool.get(ofMillis(500))))
                .allSatisfy(caller -> assertThat(caller.failure()).isInstanceOf(PoolException.Timeout.class));
    }

    @Test
    void aWaiterOutlastsFailedOpens() throws Exception {
        whileOpening = attempt -> {
            if (attempt <= 3) {
                REFUSE.run(attempt);
            }
        };
        Pool<Thing> pool = pool(1);
        touch(pool);
        assertThat(pool.stats().openFailures()).isEqualTo(3);
    }

    @Test
    void everyKindOfFailureGivesItsPlaceBack() throws Exception {
        var healed = new AtomicBoolean();
        var tries = new AtomicInteger();
        Callable<Thing> opener = () -> healed.get()
                ? open()
                : switch (tries.incrementAndGet() % 4) {
                    case 0 -> throw new IOException("checked");
                    case 1 -> throw new IllegalStateException("unchecked");
                    case 2 -> throw new LinkageError("error");
                    default -> null;
                };
        try (Pool<Thing> pool = Pool.builder(opener)
                .maximumSize(8)
                .minimumIdle(8)
                .failFastOn(failure -> {
                    throw new IllegalStateException("even this test fails");
                })
                .build()) {
            eventually(() -> {
                pool.evictAll(); // Skips the pause between retries.
                return pool.stats().openFailures() >= 400;
            });
            healed.set(true);
            eventually(() -> pool.stats().idle() == 8);
            assertThat(mostPlaces).hasValue(8);
        }
    }

    @Test
    void retriesArePacedHoweverManyWait() {
        whileOpening = REFUSE;
        Pool<Thing> pool = pool(64);
        long start = System.nanoTime();
        for (Caller<Lease<Thing>> caller : Caller.startMany(200, () -> pool.get(ofMillis(900)))) {
            assertThat(caller.failure()).isInstanceOf(PoolException.Timeout.class);
        }
        // One first burst, a few quick retries, then two a second.
        assertThat(attempts.get()).isBetween(2, 64 + 8 + 2 * (int) since(start).toSeconds());
    }

    @Test
    void aTimeoutCarriesTheLastFailureToOpen() {
        whileOpening = REFUSE;
        Pool<Thing> pool = pool(1, builder -> builder.minimumIdle(1));
        eventually(() -> pool.stats().openFailures() > 0);
        assertThatThrownBy(() -> pool.get(ofMillis(10)))
                .hasMessageContaining("connection refused")
                .hasCauseInstanceOf(IOException.class);
    }

    @Test
    void aRejectedPasswordFailsCallersAtOnceWithPacedRetriesAndThenHeals() {
        whileOpening = REJECT;
        Pool<Thing> pool = failingFast(4);
        long start = System.nanoTime();
        for (int i = 0; i < 200; i++) {
            assertThatThrownBy(pool::get)
                    .isInstanceOf(PoolException.OpenFailed.class)
                    .hasMessageContaining("password rejected")
                    .hasCauseInstanceOf(WrongPassword.class);
        }
        assertThat(attempts.get()).isLessThan(12 + 2 * (int) since(start).toSeconds());
        whileOpening = attempt -> {};
        eventually(() -> pool.tryGet().isPresent());
    }

    @Test
    void aRejectedPasswordIsTriedAgainOnlyForACallerOrAfterAnEviction() throws Exception {
        var login = new CountDownLatch(1);
        whileOpening = attempt -> {
            login.await();
            REJECT.run(attempt);
        };
        Pool<Thing> pool = failingFast(4);
        Caller<Lease<Thing>> caller = waiter(pool);
        pool.resize(4, 4);
        login.countDown();
        assertThat(caller.failure()).isInstanceOf(PoolException.OpenFailed.class);
        eventually(() -> pool.stats().opening() == 0);
        int before = attempts.get();
        await().during(ofMillis(700)).until(() -> attempts.get() == before);
        whileOpening = attempt -> {};
        pool.evictAll();
        eventually(() -> pool.stats().idle() == 4);
    }

    @Test
    void nobodyWaitsForAnOpenThatBeganBeforeAnEviction() {
        whileOpening = attempt -> hang();
        Pool<Thing> pool = pool(2);
        waiter(pool);
        pool.evictAll();
        assertThat(pool.stats().opening()).isEqualTo(2);
    }

    @Test
    void aRejectionAtStartIsGivenToTheFirstCallerWithNoSecondLogin() {
        whileOpening = REJECT;
        long start = System.nanoTime();
        Pool<Thing> pool = pool(4, builder -> builder.minimumIdle(4).failFastOn(failure -> true));
        eventually(() -> pool.stats().openFailures() > 0 && since(start).toMillis() > 50);
        assertThatThrownBy(pool::get).isInstanceOf(PoolException.OpenFailed.class);
        // The rejection is kept for half a second.
        assertThat(attempts.get()).isLessThanOrEqualTo(since(start).toMillis() < 500 ? 1 : 2);
    }

    @Test
    void tryGetOrOpenOpensWhileThereIsRoomAndThenFailsAtOnce() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.borrowTimeout(FOREVER));
        Lease<Thing> first = pool.tryGetOrOpen().orElseThrow();
        assertThat(pool.tryGetOrOpen()).isPresent();
        assertThat(pool.tryGetOrOpen()).isEmpty();
        first.close();
        assertThat(pool.tryGetOrOpen().orElseThrow().value()).isSameAs(things.getFirst());
        assertThat(pool.stats().timeouts()).isZero();
    }

    @Test
    void aRejectedPasswordFailsWaitersOnceNoReturnIsInSight() throws Exception {
        Pool<Thing> pool = failingFast(2);
        whileOpening = attempt -> {
            if (attempt > 1) {
                REJECT.run(attempt);
            }
        };
        Lease<Thing> survivor = pool.get();
        assertThat(Caller.start(pool::get).failure()).isInstanceOf(PoolException.OpenFailed.class);
        survivor.close();
        assertThat(touch(pool)).isSameAs(things.getFirst());
    }

    @Test
    void anOldRejectionDoesNotFailTheWaitersOfAFullPool() throws Exception {
        Pool<Thing> pool = failingFast(2);
        pool.get();
        whileOpening = REJECT;
        assertThatThrownBy(pool::fill).isInstanceOf(PoolException.OpenFailed.class);
        pool.resize(1);
        assertThatThrownBy(() -> pool.get(ofMillis(900))).isInstanceOf(PoolException.Timeout.class);
    }

    @Test
    void fillOpensUpToTheMaximum() throws Exception {
        Pool<Thing> pool = pool(40);
        pool.fill();
        assertThat(pool.stats().idle()).isEqualTo(40);
        assertThat(things).hasSize(40);
    }

    @Test
    void fillGivesUpWhenNothingOpens() {
        whileOpening = attempt -> hang();
        Pool<Thing> pool = pool(2, builder -> builder.borrowTimeout(ofMillis(100)));
        assertThatThrownBy(pool::fill)
                .isInstanceOf(PoolException.Timeout.class)
                .hasMessageContainingAll("could not be filled", "2 opening");
    }

    @Test
    void theOpenerSeesTheBuildersClassLoaderAndNoBorrowersThreadLocals() throws Exception {
        var tenant = new InheritableThreadLocal<String>();
        ClassLoader builders = Thread.currentThread().getContextClassLoader();
        try (Pool<List<Object>> pool = Pool.<List<Object>>builder(
                        () -> Arrays.asList(tenant.get(), Thread.currentThread().getContextClassLoader()))
                .build()) {
            Caller<List<Object>> borrower = Caller.start(() -> {
                tenant.set("first borrower");
                Thread.currentThread().setContextClassLoader(new ClassLoader() {});
                return touch(pool);
            });
            assertThat(borrower.result()).containsExactly(null, builders);
        }
    }
}
