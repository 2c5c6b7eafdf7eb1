package dev.millpond.coroutine;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * Counts unfinished work, and lets any number of threads wait for the count to reach zero. It can be used again.
 *
 * {@snippet :
 * var group = new WaitGroup();
 * for (String url : urls) {
 *     group.go(() -> fetch(url));
 * }
 * group.await();
 * }
 *
 * <p>When counting by hand, call {@link #add} before starting the coroutine, never inside it: the parent may reach
 * {@link #await} before the child has begun.
 */
public final class WaitGroup {
    private final Object lock = new Object();

    // Guarded by lock. Each round has its own latch, so a waiter cannot miss a zero that a quick add() follows.
    private int count;
    private @Nullable CountDownLatch round;

    /** A group with a count of zero. */
    public WaitGroup() {}

    /** A group that waits for {@code count} calls of {@link #done}. */
    public WaitGroup(int count) {
        add(count);
    }

    /** Adds one to the count. */
    public void add() {
        add(1);
    }

    /**
     * Adds {@code delta}, which may be negative, to the count.
     *
     * @throws IllegalStateException if the count would go below zero or overflow; it then stays as it was
     */
    public void add(int delta) {
        CountDownLatch finished = null;
        synchronized (lock) {
            long sum = (long) count + delta;
            if (sum < 0 || sum > Integer.MAX_VALUE) {
                throw new IllegalStateException("Adding " + delta + " to a WaitGroup's count of " + count
                        + (sum < 0 ? " would make it negative. Call add() before each done()." : " would overflow."));
            }
            count = (int) sum;
            if (sum == 0) {
                finished = round;
                round = null;
            }
        }
        if (finished != null) {
            finished.countDown();
        }
    }

    /**
     * Takes one from the count.
     *
     * @throws IllegalStateException if the count is zero
     */
    public void done() {
        add(-1);
    }

    /** The work still unfinished. */
    public int count() {
        synchronized (lock) {
            return count;
        }
    }

    /** Like {@link #go(Callable)}, for a body that returns nothing. */
    public Coroutine<@Nullable Void> go(Task body) {
        return this.<@Nullable Void>go(Co.returningNull(body));
    }

    /** Starts a coroutine as {@link Co#go} does, and counts it until it and its clean-ups have ended in any way. */
    public <T extends @Nullable Object> Coroutine<T> go(Callable<T> body) {
        add();
        try {
            return Co.start("WaitGroup.go", body, this::done);
        } catch (RuntimeException | Error notStarted) {
            done();
            throw notStarted;
        }
    }

    /** Waits until the count is zero. */
    public void await() throws InterruptedException {
        await(Waits.FOREVER);
    }

    /** Waits until the count is zero; false if the time ran out first. */
    public boolean await(Duration timeout) throws InterruptedException {
        return await(Waits.nanos(timeout));
    }

    private boolean await(long nanos) throws InterruptedException {
        CountDownLatch latch;
        synchronized (lock) {
            if (count > 0 && round == null) {
                round = new CountDownLatch(1);
            }
            latch = round;
        }
        boolean reachedZero = latch == null || Waits.await(latch, nanos);
        // A child that failed has cancelled the caller, who must not carry on as if the work were done.
        Waits.throwIfCancelled();
        return reachedZero;
    }

    @Override
    public String toString() {
        return "WaitGroup[count=" + count() + "]";
    }
}
