package dev.millpond.pool;

import dev.millpond.pool.internal.Carriers;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One call of the user's code, in the background and under a deadline. At the deadline it is interrupted. If it ignores
 * that, it is left behind, and the pool goes on without it.
 *
 * <p>Jobs run on platform threads, so that none waits for a carrier. An open is the exception: there is no resource yet
 * to abort, and only on a virtual thread does an interrupt close the JDK socket that a login hangs on. So an open is
 * offered to a virtual thread first. A platform thread takes it if that does not start, and {@link Jobs#watchForStarvedOpens}
 * deals with one that the carriers starve part way.
 *
 * <p>Every step can be repeated, and {@link #supervise} repeats any that an error cut short.
 */
abstract class Job implements Runnable {
    /** Long enough that a busy machine is not taken for starved carriers. */
    private static final long TO_START_VIRTUAL = TimeUnit.MILLISECONDS.toNanos(250);

    private static final long TO_START = TimeUnit.SECONDS.toNanos(1);
    private static final long TO_STOP = TimeUnit.SECONDS.toNanos(1);

    private static final int NEW = 0;
    private static final int RUNNING = 1;
    private static final int FINISHED = 2;
    private static final int LEFT_BEHIND = 3;

    private final long since;
    private final long timeout;
    private final Consumer<Job> onEnd;
    private final AtomicInteger state = new AtomicInteger(NEW);
    /** Its cancel cannot interrupt whatever the thread runs next. */
    private final FutureTask<@Nullable Void> interruptible = new FutureTask<>(new Attempt());

    private volatile @Nullable Thread thread;
    private volatile long began;
    private volatile boolean succeeded;
    private volatile @Nullable Throwable thrown;
    private volatile boolean ended;

    // Written under the engine's lock.
    private long dispatchAt;
    private volatile long stoppedAt;
    private volatile boolean stopped;
    private volatile boolean starved;

    /** {@code onEnd} is called at least once, with no lock held. */
    Job(long now, long timeout, Consumer<Job> onEnd) {
        this.since = now;
        this.began = now;
        this.dispatchAt = now;
        this.timeout = timeout;
        this.onEnd = onEnd;
    }

    /** Calls the user's code, and says whether that did what was wanted. */
    abstract boolean work() throws Exception;

    /** Tells users of the outcome, with no lock held, before the pool acts on it. */
    void report() {}

    /** Undoes work that succeeded after it had been left behind. */
    void undo() throws Exception {}

    final long since() {
        return since;
    }

    final boolean succeeded() {
        return state.get() == FINISHED && succeeded;
    }

    final boolean timedOut() {
        return stopped && !succeeded();
    }

    final Throwable failure() {
        Throwable failure = thrown;
        if (!stopped && failure != null) {
            return failure;
        }
        return new TimeoutException(
                starved
                        ? "its virtual thread got no carrier"
                        : "no answer within " + Messages.time(Math.clamp(stoppedAt - began, 0, timeout)));
    }

    final boolean hasEnded() {
        return ended;
    }

    final boolean hasBegun() {
        return state.get() != NEW;
    }

    final boolean runsOn(Thread other) {
        return thread == other;
    }

    final boolean needsCarrier() {
        return thread instanceof Thread runner && runner.isVirtual();
    }

    /** Whether it is under way, but on no carrier at this moment. */
    final boolean lacksCarrier() {
        return !stopped && thread instanceof Thread runner && Carriers.isUnmounted(runner);
    }

    final void stopAsStarved(PoolThreads threads, long now) {
        starved = true;
        stop(threads, now);
    }

    final void dispatch(PoolThreads threads, boolean virtual, long now) {
        if (virtual && !Carriers.lagBy(TO_START_VIRTUAL, now)) {
            threads.executeVirtual(this);
            dispatchAt = now + TO_START_VIRTUAL;
        } else {
            threads.execute(this);
            dispatchAt = now + TO_START;
        }
    }

    final void supervise(PoolThreads threads, long now) {
        if (!hasBegun()) {
            if (now - dispatchAt >= 0) {
                dispatch(threads, false, now);
            }
        } else if (!stopped) {
            if (now - began >= timeout) {
                stop(threads, now);
            }
        } else if (now - stoppedAt >= TO_STOP && state.get() == RUNNING) {
            threads.execute(() -> end(LEFT_BEHIND));
        }
    }

    /** An interrupt can run a channel's own close, so it is not sent under the engine's lock. */
    final void stop(PoolThreads threads, long now) {
        if (!stopped && state.get() <= RUNNING) {
            stoppedAt = now;
            stopped = true;
            threads.execute(() -> interruptible.cancel(true));
        }
    }

    @Override
    public final void run() {
        if (hasBegun()) {
            return;
        }
        began = System.nanoTime();
        if (!state.compareAndSet(NEW, RUNNING)) {
            return;
        }
        thread = Thread.currentThread();
        interruptible.run();
        Thread.interrupted();
        if (!end(FINISHED) && succeeded) {
            try {
                undo();
            } catch (Exception e) {
                Listeners.LOG.log(System.Logger.Level.DEBUG, "A resource that opened too late did not close.", e);
            }
        }
    }

    private boolean end(int how) {
        if (!state.compareAndSet(RUNNING, how)) {
            return false;
        }
        try {
            thread = Thread.currentThread();
            report();
        } finally {
            ended = true;
            onEnd.accept(this);
        }
        return true;
    }

    private final class Attempt implements Callable<@Nullable Void> {
        @Override
        public @Nullable Void call() {
            try {
                succeeded = work();
            } catch (Throwable failure) {
                thrown = failure;
            }
            return null;
        }
    }
}
