package dev.millpond.lock;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Pins version 1 of the lock file with literal bytes and offsets. Later releases must pass it unchanged. */
class FormatTest {
    @TempDir
    Path directory;

    private Path path() {
        return directory.resolve("lock");
    }

    private Path stateFile(Subject subject) {
        return subject.rival() == Subject.FILE ? directory.resolve("lock.millpond") : path();
    }

    private static ByteBuffer versionOne(int kind, int permits, int size) {
        return ByteBuffer.allocate(size)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(HexFormat.of().parseHex("4d504e444c4f434b01000000"))
                .putInt(kind)
                .putInt(permits);
    }

    @ParameterizedTest
    @CsvSource({
        "MUTEX, 1, 132, 128",
        "SPIN, 2, 132, 128",
        "WRITE_LOCK, 3, 65728, 128",
        "READ_LOCK, 3, 65728, 192",
        "SEMAPHORE, 4, 132, 128",
        "FILE, 5, 65728, 128",
        "FILE_SHARED, 5, 65728, 192"
    })
    void aHoldIsTheseBytesAndALeftoverOneIsRecovered(Subject subject, int kind, int size, int holdOffset)
            throws Exception {
        byte[] held =
                versionOne(kind, 1, size).putInt(84, 1).putInt(holdOffset, 1).array();
        try (Subject.Opened opened = subject.open(path());
                Hold _ = opened.lock().hold()) {
            assertThat(stateFile(subject)).hasBinaryContent(held);
        }

        Files.write(stateFile(subject), held);
        try (Subject.Opened opened = subject.rival().open(path());
                Hold hold = opened.lock().hold(Duration.ZERO)) {
            assertThat(hold.previousHolderDied()).isTrue();
        }
    }

    @Test
    void aSemaphoreHasACellForEachPermit() throws Exception {
        // Free, orphaned, and held by a seat that nobody sits in.
        Files.write(path(), versionOne(4, 3, 140).putInt(132, -1).putInt(136, 9).array());
        try (ProcessSemaphore semaphore = ProcessLocks.semaphore(path(), 3)) {
            List<Hold> holds = List.of(semaphore.hold(), semaphore.hold(), semaphore.hold(Duration.ZERO));
            assertThat(holds).extracting(Hold::previousHolderDied).containsExactly(false, true, true);
            holds.forEach(Hold::close);
        }
        assertThat(path()).hasSize(140);
    }

    @Test
    void aSeatIsAliveWhileItsByteIsLocked() throws Exception {
        Files.write(path(), versionOne(1, 1, 132).putInt(128, 700).array());
        try (FileChannel channel = FileChannel.open(path(), READ, WRITE);
                ProcessMutex lock = ProcessLocks.mutex(path())) {
            assertThat(channel.tryLock(1, 1, false)).as("the first seat").isNull();
            try (FileLock _ = channel.lock(700, 1, false)) {
                assertThat(lock.tryLock()).isFalse();
            }
            lock.hold(Duration.ZERO).close();
        }
    }

    @Test
    void aWaiterArmsTheBellAndPostsItsTurn() throws Exception {
        Files.write(path(), versionOne(1, 1, 132).putLong(72, 41).putInt(128, 2).array());
        try (FileChannel channel = FileChannel.open(path(), READ, WRITE);
                Arena arena = Arena.ofConfined();
                ProcessMutex lock = ProcessLocks.mutex(path())) {
            ByteBuffer file = channel.map(FileChannel.MapMode.READ_ONLY, 0, 132, arena)
                    .asByteBuffer()
                    .order(ByteOrder.LITTLE_ENDIAN);
            FileLock seat = channel.lock(2, 1, false);
            Coroutine<Boolean> waiter = Coroutine.passThrough(lock);
            Coroutine.until(() -> file.getLong(64) >>> 20 == 42 && file.getInt(80) == 1);
            assertThat((System.currentTimeMillis() - file.getLong(64)) & 0xFFFFF)
                    .isLessThan(60_000);
            seat.release();
            waiter.join();
            assertThat(file.getLong(64)).isZero();
            assertThat(file.getInt(80)).isEven().isPositive();
        }
    }

    @Test
    void aUserMarksTheDirectoryAtAPlaceFixedByNameAndInode() throws Exception {
        // 0x0c030586945fe504 starts the SHA-256 of "lock".
        long range = (0x0c030586945fe504L >>> 22) << 20;
        try (ProcessMutex _ = ProcessLocks.mutex(path());
                Descriptor parent = Descriptor.openDirectory(directory)) {
            long inode = (long) Files.getAttribute(path(), "unix:ino");
            assertThat(parent.isLockedByOthers(range + (inode & 0xFFFFF), 1)).isTrue();
        }
    }

    /** After a power cut the file holds any mixture of old pages, and no kernel lock. */
    @ParameterizedTest
    @CsvSource({"MUTEX, 1, 132", "WRITE_LOCK, 3, 65728", "READ_LOCK, 3, 65728", "SEMAPHORE, 4, 132"})
    void whateverStateARebootLeftWorks(Subject subject, int kind, int size) throws Exception {
        Random random = new Random(kind);
        for (int round = 0; round < 10; round++) {
            byte[] bytes = versionOne(kind, 1, size).array();
            ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
            for (int offset = 64; offset < size; offset += 4) {
                file.putInt(offset, round % 2 == 0 ? random.nextInt(-1, 4) : random.nextInt());
            }
            Files.write(path(), bytes);
            try (Subject.Opened opened = subject.open(path());
                    Subject.Opened rival = subject.rival().open(path())) {
                try (Hold _ = opened.lock().hold(Duration.ofSeconds(30))) {
                    assertThat(Coroutine.canTake(rival.lock())).isFalse();
                }
                rival.lock().hold(Duration.ofSeconds(30)).close();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 64, 4096})
    void aFileWhoseCreatorWasKilledIsFinished(int length) throws Exception {
        Files.write(path(), Arrays.copyOf(versionOne(3, 1, 64).array(), length));
        try (ProcessReadWriteLock lock = ProcessLocks.readWrite(path())) {
            assertThat(Coroutine.passThrough(lock.writeLock()).join()).isFalse();
        }
        assertThat(path()).hasSize(65_728);
    }

    @Test
    void aLaterVersionIsRefused() throws Exception {
        byte[] later = versionOne(1, 1, 132).putInt(8, 2).array();
        Files.write(path(), later);
        assertThatThrownBy(() -> ProcessLocks.mutex(path())).hasMessageContainingAll("version 2", "version 1");
        assertThat(path()).hasBinaryContent(later);
    }
}
