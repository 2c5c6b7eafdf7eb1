package dev.millpond.pool;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class ClosingTest extends PoolFixture {
    @Test
    void closeRefusesWaitersAndNewcomersAndWaitsForHolders() throws Exception {
        Pool<Thing> pool = pool(1, builder -> builder.name("orders"));
        Lease<Thing> held = pool.get();
        Caller<Lease<Thing>> waiting = waiter(pool);
        Caller<Object> closer = Caller.start(Executors.callable(() -> pool.close(FOREVER)));

        assertThat(waiting.failure()).isInstanceOf(PoolException.Closed.class).hasMessageContaining("orders");
        assertThatThrownBy(pool::get).isInstanceOf(PoolException.Closed.class);
        assertThatThrownBy(pool::tryGet).isInstanceOf(PoolException.Closed.class);
        assertThatThrownBy(pool::fill).isInstanceOf(PoolException.Closed.class);
        Thing thing = held.value();
        assertThat(closer.isDone()).isFalse();

        held.close();
        closer.result();
        assertThat(thing.isClosed()).isTrue();
        assertThat(thing.aborted).isFalse();
    }

    @Test
    void afterTheGracePeriodHoldersLoseTheirResources() throws Exception {
        Pool<Thing> pool = pool(2);
        List<Lease<Thing>> leases = borrow(pool, 2);
        Thing idle = leases.getFirst().value();
        Thing kept = leases.getLast().value();
        leases.getFirst().close();
        long start = System.nanoTime();
        pool.close(ofMillis(100));
        assertThat(since(start)).isGreaterThanOrEqualTo(ofMillis(100));
        assertThat(things)
                .allMatch(Thing::isClosed)
                .filteredOn(thing -> thing.aborted)
                .containsExactly(kept);
        assertThat(idle.aborted).isFalse();
        assertThatThrownBy(leases.getLast()::value).isInstanceOf(IllegalStateException.class);
        leases.getLast().close();
        assertThat(closeReasons).containsExactly(CloseReason.SHUTDOWN, CloseReason.SHUTDOWN);
    }

    @Test
    void anInterruptEndsTheGracePeriodAndIsKept() throws Exception {
        Pool<Thing> pool = pool(1);
        Thing held = pool.get().value();
        Thread.currentThread().interrupt();
        pool.close(FOREVER);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(held.isClosed()).isTrue();
    }

    @Test
    void closeCancelsOpensAndEndsAFill() {
        whileOpening = attempt -> hang();
        Pool<Thing> pool = pool(2, builder -> builder.openTimeout(FOREVER));
        Caller<Boolean> filler = Caller.start(() -> {
            pool.fill();
            return true;
        });
        eventually(() -> attempts.get() == 2);
        pool.close(FOREVER);
        assertThat(filler.failure()).isInstanceOf(PoolException.Closed.class);
        assertThat(pool.stats().opening()).isZero();
    }

    @Test
    void aSuspendedPoolCloses() throws Exception {
        Pool<Thing> pool = pool(1);
        touch(pool);
        pool.suspend();
        Caller<Lease<Thing>> waiting = waiter(pool);
        pool.close();
        assertThat(waiting.failure()).isInstanceOf(PoolException.Closed.class);
    }

    @Test
    void aListenerMayCloseItsOwnPool() {
        whileOpening = attempt -> {
            throw new IOException("connection refused");
        };
        Pool<Thing> pool = Pool.builder(this::open).build();
        var returned = new AtomicBoolean();
        pool.addListener(new PoolListener() {
            @Override
            public void openFailed(Throwable failure) {
                pool.close();
                returned.set(true);
            }
        });
        assertThatThrownBy(pool::get).isInstanceOf(PoolException.Closed.class);
        eventually(() -> returned.get() && pool.stats().opening() == 0);
    }

    @Test
    void aCloserOfOnesOwnReplacesTheDefault() throws Exception {
        var closed = new CopyOnWriteArrayList<StringBuilder>();
        StringBuilder resource;
        try (Pool<StringBuilder> pool = Pool.<StringBuilder>builder(StringBuilder::new)
                .maximumSize(1)
                .closeWith(closed::add)
                .build()) {
            resource = touch(pool);
        }
        assertThat(closed).containsExactly(resource);
    }
}
