package dev.millpond.testkit;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Runs and awaits steps with no checked exceptions, since a test can do nothing about them but fail. */
final class Unchecked {
    /** Other servers may be running under emulation. */
    private static final Duration PATIENCE = Duration.ofMinutes(Host.OTHER_SERVERS.isPresent() ? 10 : 1);

    interface Action {
        void run() throws Exception;
    }

    private Unchecked() {}

    static void await(String what, Callable<Boolean> condition) {
        long start = System.nanoTime();
        while (!call(condition)) {
            if (System.nanoTime() - start > PATIENCE.toNanos()) {
                throw new IllegalStateException("Waited " + PATIENCE.toSeconds() + " s for " + what);
            }
            perform(() -> Thread.sleep(5));
        }
    }

    static void perform(Action action) {
        call(() -> {
            action.run();
            return true;
        });
    }

    static <T> T call(Callable<T> action) {
        try {
            return action.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted", e);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
