package dev.millpond.lock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CloseTest {
    @TempDir
    Path directory;

    /** This process's descriptors and mappings of the directory and its files. */
    static List<String> resourcesUnder(Path directory) throws IOException {
        List<String> resources = new ArrayList<>(Files.readAllLines(Path.of("/proc/self/maps")));
        try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
            descriptors.map(CloseTest::target).forEach(resources::add);
        }
        String name = directory.toRealPath().toString();
        return resources.stream().filter(line -> line.contains(name)).toList();
    }

    private static String target(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException closedMeanwhile) {
            return "";
        }
    }

    @ParameterizedTest
    @EnumSource
    void openingAndClosingInALoopLeaksNothing(Subject subject) throws Exception {
        Path path = directory.resolve("lock");
        for (int i = 0; i < 100; i++) {
            try (Subject.Opened opened = subject.open(path);
                    Subject.Opened _ = subject.open(path)) {
                opened.lock().hold().close();
                assertThatThrownBy(() -> ProcessLocks.semaphore(path, 9)).isInstanceOf(UncheckedIOException.class);
                if (i == 0) {
                    assertThat(resourcesUnder(directory)).isNotEmpty();
                }
            }
        }
        assertThat(resourcesUnder(directory)).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void closingWhileOthersLockNeverDropsAHoldOrFailsAnUnlock(Subject subject) throws Exception {
        Path path = directory.resolve("lock");
        AtomicInteger writers = new AtomicInteger();
        for (int round = 0; round < 100; round++) {
            Subject.Opened opened = subject.open(path);
            CountDownLatch running = new CountDownLatch(2);
            Coroutine.Action user = () -> {
                running.countDown();
                while (takeUnlessClosed(opened.lock())) {
                    if (!subject.isShared()) {
                        assertThat(writers.incrementAndGet()).isOne();
                        writers.decrementAndGet();
                    }
                    opened.lock().unlock();
                    Thread.yield();
                }
            };
            List<Coroutine<Boolean>> users = List.of(Coroutine.run(user), Coroutine.run(user));
            running.await();
            opened.close();
            if (round % 2 == 0) {
                try (Subject.Opened next = subject.rival().open(path);
                        Hold _ = next.lock().hold()) {
                    assertThat(writers).hasValue(0);
                }
            }
            for (Coroutine<Boolean> each : users) {
                each.join();
            }
        }
        assertThat(resourcesUnder(directory)).isEmpty();
    }

    private static boolean takeUnlessClosed(ProcessLock lock) throws InterruptedException {
        try {
            lock.lockInterruptibly();
            return true;
        } catch (IllegalStateException e) {
            assertThat(e).hasMessageContaining("closed");
            return false;
        }
    }
}
