package dev.millpond.pool;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** A pool's own threads. The model checks substitute threads that they can schedule. */
class Background {
    /** How long interrupted work has to stop before the pool goes on without it. */
    static final Duration TO_STOP = Duration.ofSeconds(1);

    private static final ScopedValue<Background> OWNER = ScopedValue.newInstance();

    private static final Executor RELAY = new ThreadPoolExecutor(
            0,
            1,
            10,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform()
                    .name("millpond-wake")
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .factory());

    private final ThreadFactory threads;
    /** The builder's, since whichever borrower happens to start a thread may have another. */
    private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();

    Background(String pool) {
        threads = Thread.ofVirtual()
                .name("millpond-" + pool)
                .inheritInheritableThreadLocals(false)
                .factory();
    }

    /**
     * A virtual thread woken by another joins that carrier's own queue, which the carrier drains first. An endless chain
     * of hand-offs would starve every thread in the scheduler's shared queue. A wake from a platform thread joins the
     * shared queue, and so breaks the chain.
     */
    static void wakeThroughSharedQueue(Thread thread) {
        if (thread.isVirtual() && Thread.currentThread().isVirtual()) {
            RELAY.execute(() -> LockSupport.unpark(thread));
        } else {
            LockSupport.unpark(thread);
        }
    }

    boolean ownsCurrentThread() {
        return OWNER.isBound() && OWNER.get().equals(this);
    }

    Thread start(Runnable work) {
        Thread thread = threads.newThread(() -> ScopedValue.where(OWNER, this).run(work));
        thread.setContextClassLoader(classLoader);
        thread.start();
        return thread;
    }

    /**
     * Runs user code on another thread. At the deadline, or if the calling thread is interrupted, the work is
     * interrupted. Work that ignores that is left behind, and a result that it gives later goes to {@code tooLate}.
     */
    <R> Outcome<R> call(Callable<? extends R> work, long nanos, Consumer<R> tooLate) {
        var outcome = new CompletableFuture<Outcome<R>>();
        Thread worker = start(() -> {
            R result;
            try {
                result = work.call();
            } catch (Throwable failure) {
                outcome.complete(new Failed<>(failure, false));
                return;
            }
            if (!outcome.complete(new Done<>(result))) {
                Thread.interrupted();
                tooLate.accept(result);
            }
        });
        if (!awaitEnd(worker, Duration.ofNanos(nanos))) {
            worker.interrupt();
            awaitEnd(worker, TO_STOP);
            var late = new Failed<R>(new TimeoutException("no answer within " + Reports.time(nanos)), true);
            outcome.complete(late);
            return outcome.join() instanceof Done<R> done ? done : late;
        }
        return outcome.join();
    }

    private static boolean awaitEnd(Thread worker, Duration limit) {
        try {
            return worker.join(limit);
        } catch (InterruptedException cancelled) {
            return false;
        }
    }

    sealed interface Outcome<R> {}

    record Done<R>(R result) implements Outcome<R> {}

    record Failed<R>(Throwable failure, boolean timedOut) implements Outcome<R> {}
}
