package dev.millpond.coroutine;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;

/** Timeouts as nanoseconds, so that the timed and the untimed form of a wait share their code. */
final class Waits {
    /** Sets no timer. As a duration it is 292 years, which is also where longer ones saturate. */
    static final long FOREVER = Long.MAX_VALUE;

    private Waits() {}

    /** A negative timeout has passed already, like zero. */
    static long nanos(Duration timeout) {
        return Math.max(0, NANOSECONDS.convert(Objects.requireNonNull(timeout, "timeout")));
    }

    static boolean await(CountDownLatch latch, long nanos) throws InterruptedException {
        if (nanos == FOREVER) {
            latch.await();
            return true;
        }
        return latch.await(nanos, NANOSECONDS);
    }
}
