package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.session.Database;
import java.sql.SQLException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** The callers who wait for what a look at a server will show. Whoever learns something tests their conditions. */
final class Waiters {
    private record Waiter(BooleanSupplier isDue, CountDownLatch woken) {}

    private final Queue<Waiter> waiters = new ConcurrentLinkedQueue<>();

    /** Returns false if the time ran out. The condition must take no lock. */
    boolean await(BooleanSupplier isDue, long nanos) throws SQLException {
        var waiter = new Waiter(isDue, new CountDownLatch(1));
        waiters.add(waiter);
        try {
            // An interrupt that came earlier is left for whatever the caller does next.
            return isDue.getAsBoolean()
                    || Thread.currentThread().isInterrupted()
                    || waiter.woken.await(nanos, TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        } finally {
            waiter.woken.countDown();
        }
    }

    /** Wakes those who are due, and forgets those who have left. */
    void wake() {
        for (var each = waiters.iterator(); each.hasNext(); ) {
            Waiter waiter = each.next();
            if (waiter.woken.getCount() == 0 || waiter.isDue.getAsBoolean()) {
                each.remove();
                waiter.woken.countDown();
            }
        }
    }
}
