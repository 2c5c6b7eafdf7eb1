package dev.millpond.coroutine;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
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

    /** The start of a wait, for {@link #left}. An endless wait does not read the clock. */
    static long start(long nanos) {
        return nanos == FOREVER ? 0 : System.nanoTime();
    }

    static long left(long nanos, long start) {
        return nanos == FOREVER ? FOREVER : nanos - (System.nanoTime() - start);
    }

    static void throwIfInterrupted() throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
    }

    /** For a wait that ended because others have, which the cancellation of the caller's scope may have caused. */
    static void throwIfCancelled() throws InterruptedException {
        Coroutine.catchUpWithScope();
        throwIfInterrupted();
    }

    static boolean await(CountDownLatch latch, long nanos) throws InterruptedException {
        if (nanos == FOREVER) {
            latch.await();
            return true;
        }
        return latch.await(nanos, NANOSECONDS);
    }

    /** A handle on an int field of the class that made {@code lookup}. */
    static VarHandle intField(MethodHandles.Lookup lookup, String name) {
        try {
            return lookup.findVarHandle(lookup.lookupClass(), name, int.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(name, e);
        }
    }
}
