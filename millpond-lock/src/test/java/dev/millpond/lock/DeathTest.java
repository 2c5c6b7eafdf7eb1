package dev.millpond.lock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class DeathTest {
    @TempDir
    Path directory;

    @AutoClose
    private final Child child = new Child();

    private Path pathOf(Subject subject) {
        return directory.resolve(subject.name());
    }

    private void childHoldsEveryKind() throws Exception {
        for (Subject subject : Subject.values()) {
            child.order("lock", subject, pathOf(subject));
        }
    }

    @Test
    void aPausedHolderKeepsItsLocksAndAKilledOneFreesThem() throws Exception {
        childHoldsEveryKind();
        child.signal("STOP");
        List<Subject.Opened> opened = new ArrayList<>();
        List<Coroutine<Boolean>> waiters = new ArrayList<>();
        for (Subject subject : Subject.values()) {
            opened.add(subject.rival().open(pathOf(subject)));
            waiters.add(Coroutine.passThrough(opened.getLast().lock()).waiting());
        }
        assertThat(opened.getFirst().lock().tryLock(300, MILLISECONDS)).isFalse();
        assertThat(waiters).noneMatch(waiter -> waiter.task().isDone());

        child.kill();
        for (Coroutine<Boolean> waiter : waiters) {
            assertThat(waiter.join()).as("the next holder hears of the death").isTrue();
        }
        for (Subject.Opened each : opened) {
            assertThat(Coroutine.passThrough(each.lock()).join())
                    .as("the one after")
                    .isFalse();
            each.close();
        }
    }

    @Test
    void theFirstTryAfterADeathSucceedsThoughTheHoldersOwnChildLives() throws Exception {
        childHoldsEveryKind();
        ProcessHandle grandchild = ProcessHandle.of(Long.parseLong(child.ask("spawn", 60, directory)))
                .orElseThrow();
        try {
            List<Subject.Opened> opened = Stream.of(Subject.values())
                    .map(subject -> subject.rival().open(pathOf(subject)))
                    .toList();
            child.kill();
            for (Subject.Opened each : opened) {
                try (each) {
                    assertThat(each.lock().tryLock()).isTrue();
                    assertThat(each.lock().previousHolderDied()).isTrue();
                    each.lock().unlock();
                }
            }
        } finally {
            grandchild.destroyForcibly();
        }
    }

    @Test
    void aProcessThatOpensTheFileAfterTheDeathHearsOfIt() throws Exception {
        childHoldsEveryKind();
        child.kill();
        for (Subject subject : Subject.values()) {
            subject.open(pathOf(subject)).close();
            try (Subject.Opened opened = subject.rival().open(pathOf(subject))) {
                assertThat(Coroutine.passThrough(opened.lock()).join())
                        .as(subject.name())
                        .isTrue();
            }
        }
    }

    @Test
    void readersHearOfADeadWriterUntilAnotherWriterHasBeen() throws Exception {
        Path path = pathOf(Subject.WRITE_LOCK);
        child.order("lock", Subject.WRITE_LOCK, path);
        try (ProcessReadWriteLock lock = ProcessLocks.readWrite(path)) {
            child.kill();
            List<Boolean> heard = new ArrayList<>();
            for (ProcessLock side : List.of(lock.readLock(), lock.readLock(), lock.writeLock(), lock.readLock())) {
                heard.add(Coroutine.passThrough(side).join());
            }
            assertThat(heard).containsExactly(true, true, true, false);
        }
    }

    @Test
    void onlyTheDeadProcesssPermitsComeBack() throws Exception {
        Path path = pathOf(Subject.SEMAPHORE);
        child.order("take-of-5", 3, path);
        try (ProcessSemaphore semaphore = ProcessLocks.semaphore(path, 5);
                Hold _ = semaphore.hold()) {
            child.kill();
            assertThat(semaphore.availablePermits()).isEqualTo(4);
            List<Hold> holds = List.of(semaphore.hold(), semaphore.hold(), semaphore.hold(), semaphore.hold());
            assertThat(holds).filteredOn(Hold::previousHolderDied).hasSize(3);
            holds.forEach(Hold::close);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"STOP", "KILL"})
    void aWriterThatIsPausedOrKilledWhileWaitingHoldsUpNobody(String signal) throws Exception {
        Path path = pathOf(Subject.WRITE_LOCK);
        try (ProcessReadWriteLock lock = ProcessLocks.readWrite(path)) {
            try (Hold _ = lock.readLock().hold()) {
                child.tell("lock", Subject.WRITE_LOCK, path);
                Coroutine.until(() -> !Coroutine.canTake(lock.readLock()));
                child.signal(signal);
                assertThat(Coroutine.passThrough(lock.readLock()).join()).isFalse();
            }
            assertThat(Coroutine.passThrough(lock.writeLock()).join()).isFalse();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MUTEX", "READ_LOCK"})
    void emptyingTheFileFailsItsUsersWithoutACrashAndIsRefused(Subject subject) throws Exception {
        assertThat(child.ask("truncate", subject, pathOf(subject)))
                .isEqualTo("InternalError InternalError InternalError");
        assertThatThrownBy(() -> subject.open(pathOf(subject))).hasMessageContaining("truncated while in use");
        assertThat(child.canTake(subject, directory.resolve("another"))).isTrue();
    }
}
