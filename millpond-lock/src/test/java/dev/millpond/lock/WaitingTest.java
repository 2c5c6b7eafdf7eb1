package dev.millpond.lock;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class WaitingTest {
    @TempDir
    Path directory;

    @AutoClose
    private static final Child CHILD = new Child();

    @ParameterizedTest
    @EnumSource(names = {"SPIN", "FILE_SHARED"})
    void tenThousandWaitersParkAndHoldNoThread(Subject subject) throws Exception {
        Path path = directory.resolve("lock");
        CHILD.order("lock", subject.rival(), path);
        try (Subject.Opened opened = subject.open(path)) {
            int threadsBefore = ManagementFactory.getThreadMXBean().getThreadCount();
            List<Coroutine<Boolean>> waiters = Stream.generate(() -> Coroutine.passThrough(opened.lock()))
                    .limit(10_000)
                    .toList();
            // WAITING, unlike TIMED_WAITING, is a park that no timer ends. Only the first in line may poll.
            Coroutine.until(() -> waiters.stream()
                            .filter(waiter ->
                                    waiter.isWaiting() && waiter.thread().getState() == Thread.State.WAITING)
                            .count()
                    == 9_999);
            assertThat(Coroutine.call(() -> "carriers are free").join()).isNotNull();
            assertThat(ManagementFactory.getThreadMXBean().getThreadCount() - threadsBefore)
                    .isLessThan(Runtime.getRuntime().availableProcessors() + 20);

            CHILD.order("unlock", "-", path);
            for (Coroutine<Boolean> waiter : waiters) {
                assertThat(waiter.join()).isFalse();
            }
        }
    }

    @Test
    void moreAwaitedLocksThanWatcherThreadsAllWake() throws Exception {
        List<ProcessMutex> locks = new ArrayList<>();
        List<Coroutine<Boolean>> waiters = new ArrayList<>();
        for (int i = 0; i < 80; i++) {
            CHILD.order("lock", Subject.MUTEX, directory.resolve("lock" + i));
            locks.add(ProcessLocks.mutex(directory.resolve("lock" + i)));
            waiters.add(Coroutine.passThrough(locks.getLast()).waiting());
        }
        for (int i = 79; i >= 0; i--) {
            CHILD.order("unlock", "-", directory.resolve("lock" + i));
            assertThat(waiters.get(i).join()).isFalse();
            locks.get(i).close();
        }
    }

    @ParameterizedTest
    @EnumSource
    void busyHoldersDoNotStarveAnotherProcess(Subject busy) throws Exception {
        Path path = directory.resolve("lock");
        AtomicBoolean stop = new AtomicBoolean();
        AtomicLong holds = new AtomicLong();
        try (Subject.Opened opened = busy.open(path)) {
            // Eight readers overlap, so the lock is never free by chance.
            List<Coroutine<Boolean>> hogs = Stream.generate(() -> Coroutine.run(() -> {
                        while (!stop.get()) {
                            try (Hold _ = opened.lock().hold()) {
                                holds.incrementAndGet();
                                Thread.sleep(ThreadLocalRandom.current().nextInt(2, 6));
                            }
                        }
                    }))
                    .limit(8)
                    .toList();
            try {
                for (int i = 0; i < 3; i++) {
                    long before = holds.get();
                    Coroutine.until(() -> holds.get() > before + 8);
                    CHILD.order("lock", busy.rival(), path);
                    CHILD.order("unlock", "-", path);
                }
            } finally {
                stop.set(true);
            }
            for (Coroutine<Boolean> hog : hogs) {
                hog.join();
            }
        }
    }

    @Test
    void queuedReadersAllGetInPastABusyWriter() throws Exception {
        try (ProcessReadWriteLock lock = ProcessLocks.readWrite(directory.resolve("lock"))) {
            AtomicBoolean stop = new AtomicBoolean();
            CyclicBarrier allInside = new CyclicBarrier(20);
            Hold first = lock.writeLock().hold();
            List<Coroutine<Boolean>> readers = Stream.generate(() -> Coroutine.run(() -> {
                                try (Hold _ = lock.readLock().hold()) {
                                    allInside.await(30, SECONDS);
                                }
                            })
                            .waiting())
                    .limit(20)
                    .toList();
            // With a timeout, so that a writer that gets its turn in the middle of the readers cannot deadlock them.
            Coroutine<Boolean> writer = Coroutine.run(() -> {
                while (!stop.get()) {
                    if (lock.writeLock().tryLock(1, SECONDS)) {
                        Thread.sleep(2);
                        lock.writeLock().unlock();
                    }
                }
            });
            first.close();
            try {
                for (Coroutine<Boolean> reader : readers) {
                    reader.join();
                }
            } finally {
                stop.set(true);
            }
            writer.join();
            assertThat(allInside.isBroken()).isFalse();
        }
    }
}
