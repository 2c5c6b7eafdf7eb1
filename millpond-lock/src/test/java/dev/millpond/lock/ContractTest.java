package dev.millpond.lock;

import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What every kind of lock promises, against a holder in another process. */
class ContractTest {
    @AutoClose
    private static final Child CHILD = new Child();

    @TempDir
    Path directory;

    private Path path() {
        return directory.resolve("lock");
    }

    @ParameterizedTest
    @EnumSource
    void everyFormWaitsForAnotherProcess(Subject subject) throws Exception {
        CHILD.order("lock", subject.rival(), path());
        try (Subject.Opened opened = subject.open(path())) {
            ProcessLock lock = opened.lock();
            assertThat(lock.tryLock()).isFalse();
            assertThat(lock.tryLock(Long.MIN_VALUE, SECONDS)).isFalse();
            long start = System.nanoTime();
            assertThat(lock.tryLock(30, MILLISECONDS)).isFalse();
            assertThat(System.nanoTime() - start).isGreaterThanOrEqualTo(30_000_000);
            assertThatThrownBy(() -> lock.hold(Duration.ofMillis(2)))
                    .isInstanceOf(TimeoutException.class)
                    .hasMessageContainingAll(path().toString(), "2 ms");

            Coroutine<Boolean> blocking = Coroutine.passThrough(lock).waiting();
            Coroutine<Boolean> timed = Coroutine.run(
                            () -> lock.hold(Duration.ofSeconds(Long.MAX_VALUE)).close())
                    .waiting();
            CHILD.order("unlock", "-", path());
            assertThat(blocking.join()).as("previous holder died").isFalse();
            timed.join();
        }
    }

    @ParameterizedTest
    @EnumSource
    void anInterruptEndsOnlyTheInterruptibleWait(Subject subject) throws Exception {
        try (Subject.Opened holder = subject.rival().open(path());
                Subject.Opened opened = subject.open(path())) {
            Hold hold = holder.lock().hold();
            Coroutine<Boolean> interruptible =
                    Coroutine.passThrough(opened.lock()).waiting();
            Coroutine<Boolean> stubborn = Coroutine.call(() -> {
                        opened.lock().lock();
                        try {
                            return Thread.interrupted();
                        } finally {
                            opened.lock().unlock();
                        }
                    })
                    .waiting();
            stubborn.thread().interrupt();
            interruptible.thread().interrupt();

            assertThatThrownBy(interruptible::join).isInstanceOf(InterruptedException.class);
            assertThat(CHILD.canTake(subject, path())).isFalse();
            stubborn.waiting();
            hold.close();
            assertThat(stubborn.join()).as("interrupt status").isTrue();

            Thread.currentThread().interrupt();
            assertThatThrownBy(opened.lock()::lockInterruptibly).isInstanceOf(InterruptedException.class);
            assertThat(Thread.interrupted()).isFalse();
        }
    }

    @ParameterizedTest
    @EnumSource
    void onlyTheHolderCanUnlock(Subject subject) throws Exception {
        try (Subject.Opened opened = subject.open(path())) {
            ProcessLock lock = opened.lock();
            assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
            assertThatThrownBy(lock::previousHolderDied).isInstanceOf(IllegalMonitorStateException.class);
            Hold hold = lock.hold();
            assertThatThrownBy(Coroutine.run(lock::unlock)::join).isInstanceOf(IllegalMonitorStateException.class);
            assertThatThrownBy(Coroutine.run(hold::close)::join).isInstanceOf(IllegalMonitorStateException.class);
            assertThat(CHILD.canTake(subject.rival(), path())).isFalse();
            hold.close();
            hold.close();
            assertThat(CHILD.canTake(subject.rival(), path())).isTrue();
        }
    }

    @ParameterizedTest
    @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "SEMAPHORE")
    void theHolderReentersThroughAnyHandleEvenWhileOthersWait(Subject subject) throws Exception {
        try (Subject.Opened first = subject.open(path());
                Subject.Opened second = subject.open(path());
                Subject.Opened rival = subject.rival().open(path())) {
            Hold outer = first.lock().hold();
            Coroutine<Boolean> waiter = Coroutine.passThrough(rival.lock()).waiting();
            Coroutine.until(() -> !Coroutine.canTake(first.lock()));
            second.lock().hold(Duration.ZERO).close();
            assertThat(second.lock().isHeldByCurrentThread()).isTrue();
            assertThat(CHILD.canTake(subject.rival(), path())).isFalse();
            outer.close();
            assertThat(first.lock().isHeldByCurrentThread()).isFalse();
            waiter.join();
        }
    }

    @ParameterizedTest
    @EnumSource
    void nothingThatThisProcessDoesWithTheFileDropsAHold(Subject subject) throws Exception {
        try (Subject.Opened opened = subject.open(path());
                Hold _ = opened.lock().hold()) {
            Path symbolicLink = Files.createSymbolicLink(directory.resolve("symbolic"), path());
            Path hardLink = Files.createLink(directory.resolve("hard"), path());
            Path respelled = Files.createDirectory(directory.resolve("sub")).resolve(".././lock");
            for (Path name : List.of(path(), symbolicLink, hardLink, respelled)) {
                assertThat(Coroutine.call(() -> {
                                    try (Subject.Opened again = subject.rival().open(name)) {
                                        return again.lock().tryLock(2, MILLISECONDS);
                                    }
                                })
                                .join())
                        .as(name.toString())
                        .isFalse();
            }
            try (FileChannel unrelated = FileChannel.open(path(), READ, WRITE)) {
                assertThat(unrelated.tryLock()).isNull();
            }
            assertThat(CHILD.canTake(subject.rival(), path())).isFalse();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MUTEX", "FILE"})
    void aSecondCopyOfTheLibraryIsExcludedAndDropsNothing(Subject subject) throws Exception {
        URL[] classes = {
            ProcessLocks.class.getProtectionDomain().getCodeSource().getLocation()
        };
        try (URLClassLoader loader = new URLClassLoader(classes, ClassLoader.getPlatformClassLoader());
                Subject.Opened ours = subject.open(path())) {
            Class<?> copy = loader.loadClass(ProcessLocks.class.getName());
            assertThat(copy).isNotSameAs(ProcessLocks.class);
            Lock theirs = (Lock)
                    copy.getMethod(subject == Subject.FILE ? "file" : "mutex", Path.class, PosixFilePermission[].class)
                            .invoke(null, path(), new PosixFilePermission[0]);
            assertThat(theirs.tryLock()).isTrue();
            Coroutine<Boolean> waiter = Coroutine.passThrough(ours.lock()).waiting();
            theirs.unlock();
            assertThat(waiter.join()).isFalse();
            try (Hold _ = ours.lock().hold()) {
                assertThat(theirs.tryLock()).isFalse();
                ((AutoCloseable) theirs).close();
                assertThat(CHILD.canTake(subject, path())).isFalse();
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"READ_LOCK", "FILE_SHARED"})
    void readersShareAndAWriterCanDowngradeButNotUpgrade(Subject subject) throws Exception {
        try (Subject.Opened read = subject.open(path());
                Subject.Opened write = subject.rival().open(path())) {
            Hold writing = write.lock().hold();
            try (Hold _ = read.lock().hold()) {
                assertThat(CHILD.canTake(subject, path())).isFalse();
                writing.close();
                assertThat(CHILD.canTake(subject, path())).isTrue();
                assertThat(CHILD.canTake(subject.rival(), path())).isFalse();
                assertThat(write.lock().tryLock()).isFalse();
                assertThatThrownBy(write.lock()::lock)
                        .isInstanceOf(IllegalStateException.class)
                        .hasMessageContaining("Release the read lock first");
            }
        }
    }

    @Test
    void aSemaphoreSharesItsPermitsBetweenProcesses() throws Exception {
        CHILD.order("take-of-5", 2, path());
        try (ProcessSemaphore semaphore = ProcessLocks.semaphore(path(), 5)) {
            for (int left = 3; left > 0; left--) {
                assertThat(semaphore.availablePermits()).isEqualTo(left);
                assertThat(semaphore.tryAcquire()).isTrue();
            }
            assertThat(semaphore.tryAcquire()).isFalse();
            for (int i = 0; i < 3; i++) {
                semaphore.release();
            }
            assertThatThrownBy(semaphore::release).isInstanceOf(IllegalMonitorStateException.class);
            assertThat(semaphore.availablePermits()).isEqualTo(3);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "FILE, shared, false",
        "FILE, exclusive, false",
        "FILE_SHARED, exclusive, false",
        "FILE_SHARED, shared, true"
    })
    void aFileLockAndAnotherProgramsLockSeeEachOther(Subject subject, String theirs, boolean compatible)
            throws Exception {
        Files.writeString(path(), "the user's data");
        try (Subject.Opened opened = subject.open(path())) {
            try (Hold _ = opened.lock().hold()) {
                assertThat(CHILD.ask("channel-try", theirs, path())).isEqualTo(String.valueOf(compatible));
                CHILD.order("channel-close", "-", path());
            }
            assertThat(CHILD.ask("channel-try", theirs, path())).isEqualTo("true");
            assertThat(Coroutine.canTake(opened.lock())).isEqualTo(compatible);
            Coroutine<Boolean> waiter = Coroutine.passThrough(opened.lock());
            Coroutine.until(() -> compatible || waiter.isWaiting());
            CHILD.order("channel-close", "-", path());
            assertThat(waiter.join()).isFalse();
        }
        assertThat(path()).hasContent("the user's data");
    }

    @Test
    void aFileLockFollowsItsPathWhenTheFileIsReplaced() throws Exception {
        try (ProcessFileLock lock = ProcessLocks.file(path())) {
            try (Hold _ = lock.hold()) {
                Files.move(Files.writeString(directory.resolve("new"), "new"), path(), REPLACE_EXISTING);
                assertThat(CHILD.canTake(Subject.FILE, path())).isFalse();
            }
            assertThat(CHILD.ask("channel-try", "exclusive", path())).isEqualTo("true");
            assertThat(lock.tryLock()).isFalse();
            CHILD.order("channel-close", "-", path());
            Files.delete(path());
            lock.hold(Duration.ZERO).close();
            assertThat(path()).exists();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDeletedOrReplacedFileIsRefusedWhileTheOldOneIsOpen(boolean replaced) throws Exception {
        CHILD.order("lock", Subject.MUTEX, path());
        if (replaced) {
            ProcessLocks.mutex(directory.resolve("new")).close();
            Files.move(directory.resolve("new"), path(), REPLACE_EXISTING);
        } else {
            Files.delete(path());
        }
        assertThatThrownBy(() -> ProcessLocks.mutex(path()))
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining("deleted or replaced while in use");

        CHILD.order("unlock", "-", path());
        assertThat(CHILD.canTake(Subject.MUTEX, path())).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void closingFailsThatHandlesWaitersButKeepsItsHold(Subject subject) throws Exception {
        Subject.Opened holder = subject.rival().open(path());
        Subject.Opened closing = subject.open(path());
        Hold hold = holder.lock().hold();
        Coroutine<Boolean> first = Coroutine.passThrough(holder.lock()).waiting();
        Coroutine<Boolean> second = Coroutine.passThrough(closing.lock()).waiting();

        closing.close();
        closing.close();
        assertThatThrownBy(second::join).hasMessageContaining("is closed");
        assertThatThrownBy(closing.lock()::tryLock).isInstanceOf(IllegalStateException.class);
        first.waiting();
        holder.close();
        assertThatThrownBy(first::join).hasMessageContaining("is closed");

        assertThat(CHILD.canTake(subject, path())).isFalse();
        hold.close();
        Coroutine.until(() -> CHILD.canTake(subject, path()));
        assertThat(CloseTest.resourcesUnder(directory)).isEmpty();
    }
}
