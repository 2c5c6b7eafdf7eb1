package dev.millpond.coroutine;

import java.lang.ref.Reference;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import org.awaitility.Awaitility;

/** Waits that the tests share. */
public final class Conditions {
    /** A timeout that is meant to pass. */
    public static final Duration BRIEF = Duration.ofMillis(10);

    /** A timeout that is not. */
    public static final Duration AMPLE = Duration.ofSeconds(60);

    private Conditions() {}

    public static void until(Callable<Boolean> condition) {
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(1))
                .atMost(AMPLE)
                .until(condition);
    }

    /** Returns only by being interrupted. */
    public static void forever() throws InterruptedException {
        new CountDownLatch(1).await();
    }

    static void untilParked(Coroutine<?> coroutine) {
        until(() -> coroutine.thread.getState() == Thread.State.WAITING);
    }

    static void untilCollected(Reference<?> reference) {
        until(() -> {
            System.gc();
            return reference.refersTo(null);
        });
    }
}
