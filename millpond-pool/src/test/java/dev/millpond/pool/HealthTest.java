package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HealthTest extends PoolFixture {
    private Pool<Thing> checked(int size, Duration afterIdle) {
        return pool(size, builder -> builder.check(Thing::check).checkAfterIdle(afterIdle));
    }

    @Test
    void aResourceInRecentUseIsNotChecked() throws Exception {
        Pool<Thing> pool = checked(1, FOREVER);
        touch(pool);
        awaitCold(pool);
        assertThat(touch(pool).checks).hasValue(0);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 20, 150})
    void aResourceThatDiedWhileIdleIsNotLent(int afterIdleMillis) throws Exception {
        Pool<Thing> pool = checked(1, ofMillis(afterIdleMillis));
        Thing dead = touch(pool);
        dead.healthy = false;
        if (afterIdleMillis > 100) {
            awaitCold(pool);
        }
        long idleSince = System.nanoTime();
        eventually(() -> since(idleSince).toMillis() >= afterIdleMillis);
        assertThat(touch(pool)).isNotSameAs(dead);
        assertThat(closeReasons).containsExactly(CloseReason.UNHEALTHY);
    }

    @Test
    void zeroIdlenessChecksHandOffsToo() throws Exception {
        Pool<Thing> pool = checked(1, Duration.ZERO);
        Lease<Thing> held = pool.get();
        Caller<Lease<Thing>> next = waiter(pool);
        held.close();
        assertThat(next.result().value().checks).hasValue(1);
    }

    @Test
    void tryGetWaitsForTheCheckOfAnIdleResource() throws Exception {
        Pool<Thing> pool = checked(1, Duration.ZERO);
        Thing thing = touch(pool);
        assertThat(pool.tryGet().orElseThrow().value()).isSameAs(thing);
        assertThat(thing.checks).hasValue(1);
    }

    @Test
    void tryGetWaitsForAHungCheckNoLongerThanItsPatience() {
        Duration beat = Duration.ofNanos(Housekeeper.BEAT);
        // A stall can make any try late, and a wait in whole beats makes nearly all of them so.
        eventually(() -> Stream.generate(() -> Caller.start(false, () -> timeToGiveUp(beat.dividedBy(3))))
                .limit(5)
                .allMatch(caller -> caller.result().compareTo(beat) < 0));
    }

    private Duration timeToGiveUp(Duration patience) throws InterruptedException {
        var gate = new CountDownLatch(1);
        try (Pool<Thing> pool = pool(
                1,
                builder -> builder.checkAfterIdle(Duration.ZERO)
                        .checkTimeout(FOREVER)
                        .check(thing -> gate.await(1, TimeUnit.MINUTES)))) {
            touch(pool);
            long began = System.nanoTime();
            boolean gaveUp = pool.tryGet(patience).isEmpty();
            Duration waited = since(began);
            gate.countDown();
            assertThat(gaveUp).isTrue();
            assertThat(waited).isGreaterThanOrEqualTo(patience);
            assertThat(pool.stats().timeouts()).isZero();
            return waited;
        }
    }

    @Test
    void tryGetIsNotTurnedAwayByOthersWhoTakeIdleResources() throws Exception {
        Pool<Thing> pool = pool(2_000);
        pool.fill();
        awaitCold(pool);
        List<Caller<List<Lease<Thing>>>> callers = Stream.generate(() -> Caller.start(
                        false,
                        () -> Stream.generate(() -> pool.tryGet(Duration.ZERO).orElseThrow())
                                .limit(400)
                                .toList()))
                .limit(4)
                .toList();
        for (Caller<List<Lease<Thing>>> caller : callers) {
            assertThat(caller.result()).hasSize(400);
        }
    }

    @Test
    void aCheckThatThrowsMeansNo() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.checkAfterIdle(Duration.ZERO).check(thing -> {
                    throw new IOException("reset by peer");
                }));
        assertThat(touch(pool)).isNotSameAs(touch(pool));
    }

    @Test
    void aCheckThatHangsIsAbortedAtItsDeadline() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.checkAfterIdle(Duration.ZERO)
                        .checkTimeout(ofMillis(100))
                        .check(thing -> {
                            hang();
                            return true;
                        }));
        Thing frozen = touch(pool);
        assertThat(touch(pool)).isNotSameAs(frozen);
        assertThat(frozen.aborted).isTrue();
    }

    @Test
    void aSlowCheckDoesNotHoldUpItsWaiterWhileThereIsRoom() throws Exception {
        var gate = new CountDownLatch(1);
        Pool<Thing> pool = pool(
                2,
                builder -> builder.checkAfterIdle(Duration.ZERO)
                        .checkTimeout(FOREVER)
                        .check(thing -> gate.await(1, TimeUnit.MINUTES)));
        Thing frozen = touch(pool);
        assertThat(touch(pool)).isNotSameAs(frozen);
        gate.countDown();
    }

    @Test
    void aWaiterDoesNotSitThroughEveryHungCheckWhileThereIsRoom() throws Exception {
        var gate = new CountDownLatch(1);
        Pool<Thing> pool = pool(
                200,
                builder -> builder.checkAfterIdle(ofMillis(100))
                        .checkTimeout(FOREVER)
                        .check(thing -> gate.await(1, TimeUnit.MINUTES)));
        pool.resize(0, 100);
        pool.fill();
        pool.resize(0, 200);
        long filled = System.nanoTime();
        eventually(() -> since(filled).toMillis() >= 100);
        assertThat(things.indexOf(touch(pool))).isGreaterThanOrEqualTo(100);
        gate.countDown();
    }

    @Test
    void keepAliveFindsADeadResourceWithNoBorrower() {
        Pool<Thing> pool =
                pool(1, builder -> builder.minimumIdle(1).check(Thing::check).keepAlive(ofMillis(100)));
        eventually(() -> !things.isEmpty() && things.getFirst().checks.get() >= 2);
        things.getFirst().healthy = false;
        eventually(() -> things.getFirst().isClosed() && pool.stats().idle() == 1);
    }

    @Test
    void keepAliveDoesNotCountAsUse() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.check(Thing::check).keepAlive(ofMillis(100)).idleTimeout(ofMillis(600)));
        eventually(touch(pool)::isClosed);
    }

    @Test
    void suspectsAreCheckedBeforeTheirNextLoanWhetherIdleOrLent() throws Exception {
        Pool<Thing> pool = checked(3, FOREVER);
        List<Lease<Thing>> leases = borrow(pool, 3);
        Thing survivor = leases.get(2).value();
        leases.get(0).value().healthy = false;
        leases.get(1).value().healthy = false;
        leases.get(0).close();
        pool.suspectAll();
        assertThat(survivor.checks).hasValue(0);
        leases.forEach(Lease::close);
        assertThat(borrow(pool, 3)).extracting(Lease::value).contains(survivor).allMatch(thing -> thing.healthy);
        assertThat(survivor.checks).hasValue(1);
    }

    @Test
    void oneFailedCheckMakesItsSiblingsSuspect() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.check(Thing::check).keepAlive(ofMillis(100)));
        List<Lease<Thing>> leases = borrow(pool, 2);
        Thing sibling = leases.getLast().value();
        Thing dead = leases.getFirst().value();
        things.forEach(thing -> thing.healthy = false);
        leases.getFirst().close();
        eventually(() -> dead.isClosed() && pool.stats().closing() == 0);
        leases.getLast().close();
        assertThat(touch(pool)).isNotIn(dead, sibling);
    }
}
