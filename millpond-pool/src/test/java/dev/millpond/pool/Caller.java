package dev.millpond.pool;

import static dev.millpond.pool.PoolFixture.eventually;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;

/** Work on a thread of its own, whose result or failure a test can wait for. */
record Caller<V>(Thread thread, FutureTask<V> task) {
    static <V> Caller<V> start(Callable<V> work) {
        return start(Thread.ofVirtual(), work);
    }

    static <V> Caller<V> start(boolean virtual, Callable<V> work) {
        return start(virtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon(), work);
    }

    static <V> Caller<V> start(Thread.Builder builder, Callable<V> work) {
        var task = new FutureTask<>(work);
        return new Caller<>(builder.start(task), task);
    }

    static <V> List<Caller<V>> startMany(int count, Callable<V> work) {
        return Stream.generate(() -> start(work)).limit(count).toList();
    }

    static <V> List<V> results(List<Caller<V>> callers) {
        return callers.stream().map(Caller::result).toList();
    }

    V result() {
        try {
            return task.get(PoolFixture.PATIENCE.toSeconds(), TimeUnit.SECONDS);
        } catch (ExecutionException | InterruptedException | TimeoutException e) {
            throw new AssertionError("The caller gave no result", e);
        }
    }

    Throwable failure() {
        eventually(task::isDone);
        return task.exceptionNow();
    }

    boolean isDone() {
        return task.isDone();
    }
}
