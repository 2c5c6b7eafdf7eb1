package dev.millpond.pool.internal;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class BackgroundTest {
    @AutoClose
    private final Background background = new Background("test");

    @Test
    void timersRunInOrderAtTheEarliestTimeAskedForUnlessCancelled() throws Exception {
        var ran = new LinkedBlockingQueue<String>();
        background.schedule(HOURS.toNanos(1), () -> ran.add("moved up")).runWithin(MILLISECONDS.toNanos(1));
        background.schedule(MILLISECONDS.toNanos(2), () -> ran.add("kept")).runWithin(HOURS.toNanos(1));
        background
                .schedule(MILLISECONDS.toNanos(500), () -> ran.add("cancelled"))
                .cancel();
        try (var other = new Background("other")) {
            other.schedule(MILLISECONDS.toNanos(500), () -> ran.add("closed"));
        }
        background.schedule(MILLISECONDS.toNanos(501), () -> ran.add("last"));
        assertThat(List.of(ran.take(), ran.take(), ran.take())).containsExactly("moved up", "kept", "last");
    }

    @Test
    void aTimerThatIsSetFromManyThreadsRunsAfterEachSetting() throws Exception {
        List<Semaphore> runs = Stream.generate(() -> new Semaphore(0)).limit(4).toList();
        Timer timer = background.timer(() -> runs.forEach(Semaphore::release));
        try (var threads = Executors.newCachedThreadPool()) {
            var results = runs.stream()
                    .map(mine -> threads.submit(() -> {
                        for (int i = 0; i < 2_000; i++) {
                            mine.drainPermits();
                            timer.runWithin(0);
                            assertThat(mine.tryAcquire(20, SECONDS)).isTrue();
                        }
                        return null;
                    }))
                    .toList();
            for (var result : results) {
                result.get();
            }
        }
    }

    @Test
    void aTimerThatThrowsRunsAgain() throws Exception {
        var runs = new AtomicInteger();
        var done = new CompletableFuture<Integer>();
        background.schedule(0, () -> {
            if (runs.incrementAndGet() < 3) {
                throw new OutOfMemoryError("injected");
            }
            done.complete(runs.get());
        });
        assertThat(done.get(20, SECONDS)).isEqualTo(3);
    }

    @Test
    void tasksThatHangDoNotHoldUpOthers() throws Exception {
        var allRunning = new CountDownLatch(100);
        for (int i = 0; i < 100; i++) {
            background.execute(new FutureTask<>(() -> {
                allRunning.countDown();
                return allRunning.await(20, SECONDS);
            }));
        }
        assertThat(allRunning.await(20, SECONDS)).isTrue();
    }

    @Test
    void aTaskInheritsNothingFromTheTaskBeforeIt() throws Exception {
        for (int i = 0; i < 50; i++) {
            var task = new FutureTask<>(() -> {
                Thread thread = Thread.currentThread();
                List<Object> seen = List.of(thread.isVirtual(), thread.isInterrupted(), thread.getContextClassLoader());
                thread.interrupt();
                thread.setContextClassLoader(new ClassLoader() {});
                return seen;
            });
            background.execute(task);
            assertThat(task.get(20, SECONDS))
                    .containsExactly(false, false, Thread.currentThread().getContextClassLoader());
        }
    }
}
