package dev.millpond.lock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Execution(ExecutionMode.CONCURRENT)
class OpeningTest {
    @TempDir
    Path directory;

    private Path path() {
        return directory.resolve("lock");
    }

    private void assertRefused(Runnable open, String... because) throws IOException {
        byte[] content = Files.readAllBytes(path());
        Object modified = Files.getLastModifiedTime(path());
        assertThatThrownBy(open::run)
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining(path().toString())
                .hasMessageContainingAll(because);
        assertThat(path()).hasBinaryContent(content);
        assertThat(Files.getLastModifiedTime(path())).isEqualTo(modified);
        assertThat(CloseTest.resourcesUnder(directory)).isEmpty();
    }

    @Test
    void aFileThatAnotherProgramKeepsMakingAndDeletingCanBeOpened() throws Exception {
        var done = new AtomicBoolean();
        var other = new FutureTask<>(() -> {
            while (!done.get()) {
                Files.write(path(), new byte[0]);
                Files.delete(path());
            }
            return true;
        });
        Thread.ofPlatform().start(other);
        try {
            for (int i = 0; i < 20_000; i++) {
                Descriptor.openOrCreate(path(), 0600).close();
            }
        } finally {
            done.set(true);
        }
        assertThat(other.get()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "\n",
                "4711\r\n",
                "MPNDLOCK",
                "\0",
                "A line of a user's text that is longer than the header of a lock file.\n"
            })
    void aForeignFileIsRefusedAndLeftUntouched(String content) throws IOException {
        Files.writeString(path(), content);
        assertRefused(() -> ProcessLocks.mutex(path()), "not a Millpond lock file");
    }

    @Test
    void anotherKindIsRefused() throws IOException {
        ProcessLocks.spin(path()).close();
        assertRefused(() -> ProcessLocks.mutex(path()), "it is a spin lock, not a mutex");
        assertRefused(() -> ProcessLocks.readWrite(path()), "it is a spin lock, not a read-write lock");
        assertRefused(() -> ProcessLocks.file(path()), "another kind of lock");
        assertThat(directory.resolve("lock.millpond")).doesNotExist();
    }

    @Test
    void theEmptyFileOfAFileLockIsRefusedAsAnotherKind() throws IOException {
        ProcessLocks.file(path()).close();
        assertRefused(() -> ProcessLocks.mutex(path()), "it is a file lock, not a mutex");
    }

    @Test
    void anotherPermitCountIsRefused() throws IOException {
        ProcessLocks.semaphore(path(), 65_536).close();
        assertRefused(() -> ProcessLocks.semaphore(path(), 4), "permit count is 65536, not 4");
    }

    @ParameterizedTest
    @ValueSource(ints = {-1, 0, 65_537})
    void anImpossiblePermitCountCreatesNothing(int permits) {
        assertThatThrownBy(() -> ProcessLocks.semaphore(path(), permits))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("from 1 to 65536, but is " + permits);
        assertThat(path()).doesNotExist();
    }

    @Test
    void aPathThatIsNoFileIsRefusedWithTheCause() throws Exception {
        assertThatThrownBy(() -> ProcessLocks.mutex(directory)).hasMessageContaining("it is a directory");
        assertThatThrownBy(() -> ProcessLocks.file(directory.resolve("missing/lock")))
                .hasMessageContaining("no such file or directory");
        assertThat(new ProcessBuilder("mkfifo", path().toString()).start().waitFor())
                .isZero();
        assertThatThrownBy(() -> ProcessLocks.mutex(path())).hasMessageContaining("not a regular file");
        try (FileSystem zip = FileSystems.newFileSystem(directory.resolve("a.zip"), Map.of("create", "true"))) {
            assertThatThrownBy(() -> ProcessLocks.mutex(zip.getPath("lock")))
                    .hasMessageContaining("default file system");
        }
    }

    @Test
    void oneProcessTooManyIsRefused() throws IOException {
        ProcessLocks.mutex(path()).close();
        try (Descriptor others = Descriptor.openOrCreate(path(), 0)) {
            assertThat(others.trySetLock(Descriptor.EXCLUSIVE, 1, 1023)).isTrue();
            ProcessLocks.mutex(path()).close();
            assertThat(others.trySetLock(Descriptor.EXCLUSIVE, 1024, 1)).isTrue();
            assertThatThrownBy(() -> ProcessLocks.mutex(path())).hasMessageContaining("1024 processes");
        }
    }

    @Test
    void anEmptyFileThatAnotherProgramKeepsLockedIsRefusedInTheEnd() throws IOException {
        try (Descriptor other = Descriptor.openOrCreate(path(), 0b110_000_000)) {
            assertThat(other.trySetLock(Descriptor.EXCLUSIVE, 0, Descriptor.TO_END))
                    .isTrue();
            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> ProcessLocks.mutex(path())).hasMessageContaining("kept it locked for 5 s");
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(path()).isEmptyFile();
    }

    @Test
    void newFilesAreForTheirOwnerUnlessAsked() throws IOException {
        ProcessLocks.mutex(path()).close();
        ProcessLocks.mutex(path(), PosixFilePermission.OTHERS_WRITE).close();
        assertThat(permissions("lock")).isEqualTo("rw-------");

        ProcessLocks.file(directory.resolve("shared"), PosixFilePermission.GROUP_READ, PosixFilePermission.GROUP_WRITE)
                .close();
        assertThat(permissions("shared")).isEqualTo("rw-rw----");
        assertThat(permissions("shared.millpond")).isEqualTo("rw-rw----");
    }

    @ParameterizedTest
    @ValueSource(strings = {"rw-------", "rw-rw----", "rwxrwxr-x", "rw-rw-rw-"})
    void aNewCompanionIsForWhoeverMayUseTheFile(String granted) throws IOException {
        Files.setPosixFilePermissions(Files.createFile(path()), PosixFilePermissions.fromString(granted));
        ProcessLocks.file(path()).close();
        assertThat(permissions("lock.millpond")).isEqualTo(granted.replace('x', '-'));
    }

    @Test
    void rootGivesANewCompanionToTheFilesOwnerAndLeavesOneThatItFindsAlone() throws IOException {
        assumeTrue(Files.getAttribute(directory, "unix:uid").equals(0), "Only root may give a file away.");
        Files.setPosixFilePermissions(Files.createFile(path()), PosixFilePermissions.fromString("rw-rw----"));
        Files.setAttribute(path(), "unix:uid", 4321);
        Files.setAttribute(path(), "unix:gid", 8765);
        Path companion = directory.resolve("lock.millpond");
        ProcessLocks.file(path()).close();
        assertThat(Files.readAttributes(companion, "unix:uid,gid")).isEqualTo(Map.of("uid", 4321, "gid", 8765));

        Files.delete(companion);
        Path other = Files.createFile(directory.resolve("other"));
        Map<String, Object> before = Files.readAttributes(other, "unix:uid,gid,mode");
        Files.createSymbolicLink(companion, other);
        ProcessLocks.file(path()).close();
        assertThat(Files.readAttributes(other, "unix:uid,gid,mode")).isEqualTo(before);
    }

    @Test
    void aGroupThatCannotBeGivenDoesNotPassItsRightsToTheCreators() {
        assertThat(new Permissions(0b110_110_000, 1, 1).readWriteBits(false)).isEqualTo(0b110_000_000);
        assertThat(new Permissions(0b110_000_110, 1, 1).readWriteBits(false)).isEqualTo(0b110_110_110);
    }

    @Test
    void errorsNameTheCompanionOnlyWhenItIsTheCause() throws IOException {
        Path companion = Files.createDirectory(directory.resolve("lock.millpond"));
        assertThatThrownBy(() -> ProcessLocks.file(path()))
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining("Cannot lock " + path() + " because of its companion file")
                .hasMessageEndingWith(companion + ": it is a directory");
        Files.delete(companion);
        try (ProcessFileLock lock = ProcessLocks.file(path())) {
            assertThatThrownBy(lock::unlock).hasMessageEndingWith("does not hold " + path());
        }
    }

    private String permissions(String name) throws IOException {
        return PosixFilePermissions.toString(Files.getPosixFilePermissions(directory.resolve(name)));
    }

    @Test
    void ofTwoKindsThatRaceToCreateAFileExactlyOneWins() throws Exception {
        for (int round = 0; round < 50; round++) {
            Path path = directory.resolve("lock" + round);
            CyclicBarrier start = new CyclicBarrier(2);
            List<Coroutine<Boolean>> racers = Stream.of(Subject.MUTEX, Subject.WRITE_LOCK)
                    .map(subject -> Coroutine.call(() -> {
                        start.await();
                        try (Subject.Opened _ = subject.open(path)) {
                            return true;
                        } catch (UncheckedIOException e) {
                            assertThat(e).hasMessageContaining("Open it as that kind");
                            return false;
                        }
                    }))
                    .toList();
            assertThat(racers.getFirst().join()).isNotEqualTo(racers.getLast().join());
        }
    }

    @Test
    void anotherPlatformIsRefused() throws Exception {
        try (Child child = new Child("-Dos.arch=riscv64")) {
            assertThat(child.ask("lock", Subject.MUTEX, path()))
                    .contains("UnsupportedOperationException", "this is Linux on riscv64");
        }
        assertThatThrownBy(() -> Syscall.requireSupported("Mac OS X", "aarch64"))
                .isInstanceOf(UnsupportedOperationException.class);
        assertThat(path()).doesNotExist();
    }
}
