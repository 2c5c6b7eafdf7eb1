package dev.millpond.pool;

import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The one resource above the maximum that a stalled pool lends to brief borrowers. */
class SpareTest extends PoolFixture {
    private static final class Brief extends Loan<Thing> {
        final Thing thing;

        Brief(Pool<Thing> pool, Duration timeout) throws InterruptedException {
            borrowBriefly(pool, timeout);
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

    private static Caller<Brief> briefWaiter(Pool<Thing> pool) {
        return queued(pool, true, () -> new Brief(pool, FOREVER));
    }

    @Test
    void itPassesAmongBriefBorrowersAloneAndThenCloses() throws Exception {
        Pool<Thing> pool = pool(2);
        List<Lease<Thing>> held = borrow(pool, 2);
        Caller<Lease<Thing>> ordinary = waiter(pool);
        var first = new Brief(pool, PATIENCE);
        Caller<Brief> second = briefWaiter(pool);
        Thing spare = first.end();
        assertThat(second.result().end()).isSameAs(spare);
        assertThat(new Brief(pool, PATIENCE).end()).isSameAs(spare);
        assertThat(pool.tryGet()).isEmpty();
        eventually(spare::isClosed);
        assertThat(ordinary.isDone()).isFalse();

        assertThat(new Brief(pool, PATIENCE).end()).isNotSameAs(spare);
        assertThat(mostPlaces).hasValue(3);
        Thing returned = held.getFirst().value();
        held.getFirst().close();
        assertThat(ordinary.result().value()).isSameAs(returned);
    }

    @Test
    void ordinaryReturnsKeepTheirOrderWhileItIsLent() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        var first = new Brief(pool, PATIENCE);
        Caller<Lease<Thing>> ordinary = waiter(pool);
        Caller<Brief> second = briefWaiter(pool);
        held.close();
        Lease<Thing> next = ordinary.result();
        assertThat(second.isDone()).isFalse();
        next.close();
        assertThat(second.result().end()).isSameAs(things.getFirst());
        eventually(first.end()::isClosed);
    }

    @Test
    void anEvictedSpareIsNotPassedOn() throws Exception {
        Pool<Thing> pool = pool(1);
        borrow(pool, 1);
        var first = new Brief(pool, PATIENCE);
        Caller<Brief> second = briefWaiter(pool);
        pool.evictAll();
        Thing evicted = first.end();
        assertThat(second.result().end()).isNotSameAs(evicted);
        assertThat(mostPlaces).hasValue(2);
    }

    @Test
    void oneThatNeedsCleaningIsNotPassedOn() throws Exception {
        Pool<Thing> pool = pool(1);
        borrow(pool, 1);
        Thing unclean = new Brief(pool, PATIENCE).endUnclean();
        assertThat(new Brief(pool, PATIENCE).end()).isNotSameAs(unclean);
    }

    @Test
    void itMakesWayForTheSuccessorOfADiscardedResource() throws Exception {
        Pool<Thing> pool = pool(2);
        List<Lease<Thing>> held = borrow(pool, 2);
        new Brief(pool, PATIENCE).end();
        Caller<Lease<Thing>> ordinary = waiter(pool);
        held.getFirst().discard();
        Caller<Thing> busy = Caller.start(() -> {
            while (true) {
                new Brief(pool, FOREVER).end();
            }
        });
        ordinary.result();
        busy.thread().interrupt();
        assertThat(mostPlaces).hasValue(3);
    }

    @Test
    void noneOpensWhileLoansEnd() throws Exception {
        Pool<Thing> pool = pool(1);
        long start = System.nanoTime();
        List<Long> longestTurns = Caller.results(Caller.startMany(8, () -> {
            long longest = 0;
            while (since(start).compareTo(ofSeconds(1)) < 0) {
                long asked = System.nanoTime();
                new Brief(pool, PATIENCE).end();
                longest = Math.max(longest, since(asked).toMillis());
            }
            return longest;
        }));
        // A busy machine can stall a holder.
        assertThat(things).hasSizeLessThanOrEqualTo(Collections.max(longestTurns) < 300 ? 1 : 4);
    }

    @Test
    void ifItCannotOpenTheBorrowerKeepsItsPlace() throws Exception {
        Pool<Thing> pool = pool(1);
        Lease<Thing> held = pool.get();
        whileOpening = attempt -> {
            throw new IOException("no room");
        };
        Caller<Brief> brief = briefWaiter(pool);
        eventually(() -> pool.stats().openFailures() == 1);
        assertThatThrownBy(() -> pool.get(Duration.ZERO))
                .isInstanceOf(PoolException.Timeout.class)
                .hasNoCause();
        held.close();
        assertThat(brief.result().end()).isSameAs(things.getFirst());
    }

    @Test
    void afterAFailureTheNextBorrowerBringsAnotherTry() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.failFastOn(failure -> true));
        borrow(pool, 1);
        whileOpening = attempt -> {
            if (attempt == 2) {
                throw new IOException("rejected");
            }
        };
        Caller<Thing> first = Caller.start(() -> new Brief(pool, FOREVER).end());
        eventually(() -> pool.stats().openFailures() == 1);
        assertThat(new Brief(pool, PATIENCE).end()).isSameAs(first.result());
    }

    @Test
    void aSuspendedPoolOpensNone() throws Exception {
        Pool<Thing> pool = pool(1);
        borrow(pool, 1);
        pool.suspend();
        assertThatThrownBy(() -> new Brief(pool, Duration.ofMillis(700))).isInstanceOf(PoolException.Timeout.class);
        assertThat(things).hasSize(1);
    }
}
