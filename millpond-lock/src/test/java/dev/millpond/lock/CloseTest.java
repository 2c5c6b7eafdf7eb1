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
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CloseTest {
    private static final Path MAPPINGS = Path.of("/proc/self/maps");

    @TempDir
    Path directory;

    /** This process's descriptors and mappings of the directory and its files. */
    static List<String> resourcesUnder(Path directory) throws IOException {
        List<String> resources = new ArrayList<>(Files.readAllLines(MAPPINGS));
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
        int mappingsBefore = Files.readAllLines(MAPPINGS).size();
        for (int i = 0; i < 500; i++) {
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
        assertThat(Files.readAllLines(MAPPINGS).size() - mappingsBefore).isLessThan(250);
    }

    @ParameterizedTest
    @EnumSource
    void closingWhileOthersLockNeverDropsAHoldOrFailsAnUnlock(Subject subject) throws Exception {
        Path path = directory.resolve("lock");
        AtomicInteger writers = new AtomicInteger();
        for (int round = 0; round < 50; round++) {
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
                }
            };
            List<Coroutine<Boolean>> users = List.of(onPlatformThread(user), onPlatformThread(user));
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

    /** These loops may never park, so as coroutines they could keep every carrier to themselves. */
    private static Coroutine<Boolean> onPlatformThread(Coroutine.Action body) {
        FutureTask<Boolean> task = new FutureTask<>(() -> {
            body.run();
            return true;
        });
        return new Coroutine<>(Thread.ofPlatform().daemon().start(task), task);
    }

    private static boolean takeUnlessClosed(ProcessLock lock) throws InterruptedException {
        try {
            lock.lockInterruptibly();
            return true;
        } catch (IllegalStateException e) {
            assertThat(e).hasMessageContaining("is closed");
            assertThat(Thread.interrupted()).isFalse();
            return false;
        }
    }
}
