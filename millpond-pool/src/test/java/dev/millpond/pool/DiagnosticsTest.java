package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CyclicBarrier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class DiagnosticsTest extends PoolFixture {
    @Test
    void aTimeoutNamesTheCountsAndTheLongestHoldersFirst() throws Exception {
        Pool<Thing> pool = pool(2, builder -> builder.name("orders").describeWith(thing -> "use " + thing.uses));
        Caller.start(Thread.ofVirtual().name("report"), () -> pool.get().value().uses = 1)
                .result();
        eventually(() -> Stream.of(pool.hot.slots()).allMatch(slot -> slot.heldFor(System.nanoTime()) > 0));
        Caller<Long> unnamed = Caller.start(() -> pool.get().value().uses = 2);
        unnamed.result();
        assertThatThrownBy(() -> pool.get(ofMillis(50)))
                .hasMessageContainingAll("Pool orders", "2 active, 0 idle, 0 opening, 0 waiting, maximum 2")
                .message()
                .containsPattern("\"report\" #\\d+.* for [\\d.]+ m?s, use 1; thread #"
                        + unnamed.thread().threadId() + ".*use 2");
    }

    @Test
    void aDescriberThatThrowsDoesNotHideTheTimeout() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.describeWith(thing -> {
                    throw new IllegalStateException("describer");
                }));
        pool.get();
        assertThatThrownBy(() -> pool.get(Duration.ZERO)).isInstanceOf(PoolException.Timeout.class);
    }

    @Test
    void whenEveryHolderWaitsInsideUseForASecondResourceOneIsRefusedAndTheRestGoOn() {
        Pool<Thing> pool = pool(4, builder -> builder.borrowTimeout(FOREVER));
        var allHold = new CyclicBarrier(4);
        List<String> outcomes = Caller.results(Caller.startMany(4, () -> {
            try {
                return pool.use(first -> {
                    allHold.await();
                    return pool.use(second -> "served");
                });
            } catch (PoolException.Deadlock refused) {
                return refused.getMessage();
            }
        }));
        assertThat(outcomes)
                .filteredOn(outcome -> !outcome.equals("served"))
                .singleElement()
                .asString()
                .contains("4 threads", "second resource");
    }

    @Test
    void whenEveryHolderOfALeaseWaitsForASecondOneTimesOutInTimeForOthersToBeServed() {
        Pool<Thing> pool = pool(4, builder -> builder.borrowTimeout(ofSeconds(3)));
        var allHold = new CyclicBarrier(4);
        long start = System.nanoTime();
        List<String> outcomes = Caller.results(Caller.startMany(4, () -> {
            Lease<Thing> first = pool.get();
            try {
                allHold.await();
                return pool.use(second -> "served");
            } catch (PoolException.Timeout late) {
                return late.getMessage();
            } finally {
                first.close();
            }
        }));
        assertThat(since(start)).isGreaterThanOrEqualTo(ofMillis(2_800));
        assertThat(outcomes).contains("served").anyMatch(outcome -> outcome.contains("Deadlock"));
    }

    @Test
    void producersThatHandTheirLeasesToSlowWorkersAreNeverRefused() {
        Pool<Thing> pool = pool(2);
        var bothHold = new CyclicBarrier(2);
        Caller.results(Caller.startMany(2, () -> {
            Lease<Thing> first = pool.get();
            bothHold.await();
            Caller.start(() -> {
                Thread.sleep(2_000);
                first.close();
                return true;
            });
            return touch(pool);
        }));
        assertThat(pool.stats().timeouts()).isZero();
    }

    @Test
    void aLoneThreadThatWaitsForItselfIsToldSoInItsTimeout() throws Exception {
        Pool<Thing> pool = pool(1);
        pool.get();
        assertThatThrownBy(() -> pool.get(ofMillis(1500)))
                .isInstanceOf(PoolException.Timeout.class)
                .hasMessageContaining("Deadlock");
    }

    @Test
    void workHandedToOtherThreadsIsNotADeadlock() {
        Pool<Thing> pool = pool(2);
        var handedOver = new CyclicBarrier(2);
        for (Caller<Lease<Thing>> producer : Caller.startMany(2, () -> {
            Lease<Thing> first = pool.get();
            Caller.start(first::value).result();
            handedOver.await();
            return pool.get(ofMillis(1600));
        })) {
            assertThat(producer.failure())
                    .isInstanceOf(PoolException.Timeout.class)
                    .hasMessageNotContaining("Deadlock");
        }
    }

    @Test
    void aLeakIsReportedOnceWithTheBorrowingStackAndLeftWithItsHolder() throws Exception {
        var stacks = new CopyOnWriteArrayList<Throwable>();
        Pool<Thing> pool = pool(
                1,
                builder -> builder.leakWarning(ofMillis(100)).listener(new PoolListener() {
                    @Override
                    public void leaked(Throwable borrowedFrom) {
                        stacks.add(borrowedFrom);
                    }
                }));
        Lease<Thing> lease = pool.get();
        eventually(() -> !stacks.isEmpty());
        Thread.sleep(300);
        assertThat(stacks).hasSize(1);
        assertThat(stacks.getFirst()).hasStackTraceContaining("aLeakIsReportedOnce");
        assertThat(lease.value().isClosed()).isFalse();
    }

    @Test
    void anOutageIsOneWarningAndALeakIsAnotherWithItsStack() throws Exception {
        whileOpening = attempt -> {
            if (attempt <= 3) {
                throw new IOException("connection refused");
            }
        };
        try (var log = new Warnings("logged-pool")) {
            pool(1, builder -> builder.name("logged-pool").leakWarning(ofMillis(100)))
                    .get();
            eventually(() -> log.records.stream().anyMatch(record -> record.getThrown() != null));
            assertThat(log.messages()).hasSize(2).anyMatch(message -> message.contains("connection refused"));
        }
    }

    @Test
    void aReclaimedLeakIsAbortedAndItsLeaseIsDead() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.leakWarning(ofMillis(300)).reclaimLeaks(true));
        Lease<Thing> leaked = pool.get();
        pool.get();
        assertThat(things.getFirst().aborted).isTrue();
        assertThat(closeReasons).startsWith(CloseReason.RECLAIMED);
        assertThatThrownBy(leaked::value).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void manyShortLoansAreNotOneLongLeak() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.leakWarning(ofSeconds(1)).reclaimLeaks(true));
        for (long start = System.nanoTime(); since(start).toMillis() < 1300; ) {
            try (var unused = pool.get()) {
                Thread.sleep(5);
            }
        }
        assertThat(closeReasons).isEmpty();
    }

    @Test
    void statisticsCountEveryLoanAlsoOfClosedResources() throws Exception {
        Pool<Thing> pool = pool(3, builder -> builder.name("orders"));
        pool.fill();
        for (int i = 0; i < 10; i++) {
            touch(pool);
        }
        pool.get().discard();
        pool.get();
        eventually(() -> pool.stats().closing() == 0);
        assertThat(pool.stats()).isEqualTo(new PoolStats(3, 0, 2, 1, 1, 0, 0, 0, 12, 0, 3, 0));
        assertThat(pool).hasToString("Pool orders (1 active, 1 idle, 0 opening, 0 waiting, maximum 3)");
    }

    @Test
    void aListenerHearsEachEventUntilItIsRemoved() throws Exception {
        var events = new CopyOnWriteArrayList<String>();
        var listener = (PoolListener) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {PoolListener.class}, (self, method, arguments) -> {
                    return switch (method.getName()) {
                        case "timesEveryLoan" -> true;
                        case "equals" -> arguments[0] instanceof Proxy;
                        default -> events.add(method.getName());
                    };
                });
        whileOpening = attempt -> {
            Thread.sleep(20);
            if (attempt == 1) {
                throw new IOException("connection refused");
            }
        };
        Pool<Thing> pool = pool(1, builder -> builder.listener(listener));
        Lease<Thing> lease = pool.get();
        assertThatThrownBy(() -> pool.get(Duration.ZERO)).isInstanceOf(PoolException.Timeout.class);
        assertThat(events).containsExactly("openFailed", "opened", "waited", "borrowed", "timedOut");

        events.clear();
        lease.replace();
        lease.close();
        touch(pool);
        pool.removeListener(listener);
        touch(pool);
        assertThat(events)
                .filteredOn(event -> !event.equals("waited"))
                .containsExactlyInAnyOrder(
                        "returned", "closed", "opened", "borrowed", "replaced", "returned", "borrowed", "returned");
    }

    @Test
    void aListenerThatThrowsDoesNoHarm() throws Exception {
        Pool<Thing> pool = pool(
                1,
                builder -> builder.listener(new PoolListener() {
                    @Override
                    public void opened(long openNanos) {
                        throw new IllegalStateException("listener");
                    }

                    @Override
                    public void closed(CloseReason reason) {
                        throw new LinkageError("listener");
                    }
                }));
        pool.get().discard();
        assertThat(touch(pool)).isSameAs(things.get(1));
    }
}
