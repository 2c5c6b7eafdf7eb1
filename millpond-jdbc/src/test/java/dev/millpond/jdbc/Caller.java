package dev.millpond.jdbc;

import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;

/** Work on a thread of its own, and how it ended. */
final class Caller {
    interface Work {
        void run() throws Exception;
    }

    final Thread thread;
    private volatile Throwable failure;
    private volatile boolean endedInterrupted;

    Caller(Thread.Builder builder, Work work) {
        thread = builder.unstarted(() -> {
            try {
                work.run();
            } catch (Throwable e) {
                failure = e;
            }
            endedInterrupted = Thread.currentThread().isInterrupted();
        });
        thread.start();
    }

    static Caller start(Work work) {
        return new Caller(Thread.ofVirtual(), work);
    }

    /** For a call that is allowed to meet the fault. */
    static void mayFail(Work work) throws Exception {
        try {
            work.run();
        } catch (SQLException ignored) {
            // What follows shows whether the pool recovered.
        }
    }

    static List<Caller> crowd(int size, Work work) {
        return IntStream.range(0, size).mapToObj(unused -> start(work)).toList();
    }

    static void allSucceed(List<Caller> callers) throws InterruptedException {
        for (Caller caller : callers) {
            caller.succeeds();
        }
    }

    /** Waits for the end, and returns what the work threw, or null. */
    Throwable failure() throws InterruptedException {
        if (!thread.join(Duration.ofSeconds(45))) {
            var stuck = new AssertionError("The caller is still running.");
            stuck.setStackTrace(thread.getStackTrace());
            throw stuck;
        }
        return failure;
    }

    void succeeds() throws InterruptedException {
        if (failure() != null) {
            throw new AssertionError("The caller failed: " + failure, failure);
        }
    }

    boolean endedInterrupted() {
        return endedInterrupted;
    }

    boolean isParked() {
        return thread.getState() == Thread.State.WAITING || thread.getState() == Thread.State.TIMED_WAITING;
    }
}
