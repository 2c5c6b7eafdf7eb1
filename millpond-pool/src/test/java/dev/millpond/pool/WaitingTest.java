package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WaitingTest extends PoolFixture {
    @Test
    void virtualAndPlatformWaitersAreServedInTheOrderTheyCame() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        var callers = new ArrayList<Caller<Long>>();
        for (int i = 0; i < 20; i++) {
            callers.add(queued(pool, i % 3 > 0, () -> pool.use(thing -> thing.uses++)));
        }
        held.close();
        assertThat(Caller.results(callers))
                .isEqualTo(LongStream.range(0, 20).boxed().toList());
    }

    @Test
    void aReturnerCannotTakeItsResourceBackFromAWaiter() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        for (int round = 0; round < 50; round++) {
            Caller<Lease<Thing>> next = waiter(pool);
            held.close();
            assertThat(pool.tryGet()).isEmpty();
            held = next.result();
        }
    }

    @Test
    void busyThreadsDoNotOvertakeOneThatWaits() throws Exception {
        Pool<Thing> pool = pool(2);
        List<Lease<Thing>> held = borrow(pool, 2);
        var turns = new ConcurrentLinkedQueue<Integer>();
        var callers = new ArrayList<Caller<Boolean>>();
        for (int i = 0; i < 4; i++) {
            int id = i;
            callers.add(queued(pool, false, () -> {
                for (int left = 49; left >= 0; left--) {
                    try (var unused = pool.get()) {
                        turns.add(id);
                        if (left > 0) {
                            eventually(() -> pool.stats().waiting() == 3);
                        }
                    }
                }
                return true;
            }));
        }
        held.getFirst().close();
        Caller.results(callers);
        assertThat(turns)
                .containsExactlyElementsOf(
                        IntStream.range(0, 200).mapToObj(i -> i % 4).toList());
    }

    /** A virtual thread with a long timeout parks without a timer, and relies on the housekeeper. */
    @ParameterizedTest
    @ValueSource(ints = {-1, 0, 50, 1100})
    void aWaitEndsAtItsDeadline(int millis) throws Exception {
        Pool<Thing> pool = pool(1);
        pool.get();
        long start = System.nanoTime();
        Callable<Duration> wait = () -> {
            assertThatThrownBy(() -> pool.get(ofMillis(millis))).isInstanceOf(PoolException.Timeout.class);
            return since(start);
        };
        assertThat(Caller.results(List.of(Caller.start(true, wait), Caller.start(false, wait))))
                .allSatisfy(waited -> assertThat(waited).isBetween(ofMillis(millis), ofMillis(millis + 4000)));
        assertThat(pool.stats().timeouts()).isEqualTo(2);
        assertThat(pool.stats().waiting()).isZero();
    }

    @Test
    void aShortDeadlineBehindALongOneIsKept() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        Caller<Lease<Thing>> patient = queued(pool, true, () -> pool.get(ofSeconds(Long.MAX_VALUE)));
        assertThat(Caller.start(() -> pool.get(ofMillis(1100))).failure()).isInstanceOf(PoolException.Timeout.class);
        held.close();
        assertThat(patient.result().value()).isSameAs(things.getFirst());
    }

    @Test
    void theBorrowTimeoutCanBeChanged() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.borrowTimeout(FOREVER));
        pool.get();
        pool.borrowTimeout(ofMillis(10));
        assertThat(Caller.start(pool::get).failure()).isInstanceOf(PoolException.Timeout.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anInterruptedWaiterLeavesAndTheRestMoveUp(boolean virtual) throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        Caller<Lease<Thing>> first = waiter(pool);
        Caller<Lease<Thing>> middle = queued(pool, virtual, () -> pool.get(FOREVER));
        Caller<Lease<Thing>> last = waiter(pool);
        middle.thread().interrupt();
        assertThat(middle.failure()).isInstanceOf(InterruptedException.class);
        assertThat(middle.thread().isInterrupted()).isFalse();
        held.close();
        first.result().close();
        assertThat(last.result().value()).isSameAs(things.getFirst());
    }

    @Test
    void callersBeyondTheLimitOnWaitersAreRefusedWithoutWaiting() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.maximumWaiters(100).borrowTimeout(FOREVER));
        Lease<Thing> held = pool.get();
        List<Caller<Boolean>> callers = Caller.startMany(10_000, () -> {
            try (var unused = pool.get()) {
                return true;
            } catch (PoolException.TooManyWaiters refused) {
                return false;
            }
        });
        eventually(() -> callers.stream().filter(Caller::isDone).count() == 9_900);
        assertThatThrownBy(pool::get).hasMessageContainingAll("100", "maximumWaiters");
        held.close();
        assertThat(Caller.results(callers)).filteredOn(served -> served).hasSize(100);
    }

    @Test
    void aSuspendedPoolNeitherLendsNorOpensUntilItResumes() throws Exception {
        Pool<Thing> pool = pool(2);
        Thing idle = touch(pool);
        int opened = attempts.get();
        pool.suspend();
        assertThat(pool.tryGet()).isEmpty();
        Caller<Lease<Thing>> first = waiter(pool);
        Caller<Lease<Thing>> second = waiter(pool);
        assertThatThrownBy(() -> pool.get(ofMillis(30))).hasMessageContaining("suspended");
        assertThat(attempts).hasValue(opened);
        pool.resume();
        assertThat(first.result().value()).isSameAs(idle);
        assertThat(second.result().value()).isNotSameAs(idle);
    }
}
