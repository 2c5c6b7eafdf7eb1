package dev.millpond.lock;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/** The work of a child that is killed at random: it updates a shared counter under every kind of lock. */
final class Churn {
    static final int MAX_CHILDREN = 32;
    static final int PERMITS = 3;

    // The ledger has one page of these longs for each kind of lock, and one for the semaphore with several permits.
    static final int FIRST_HALF = 0;
    static final int SECOND_HALF = 1;
    static final int VIOLATIONS = 2;
    static final int REPAIRS = 3;
    static final int INSIDE = 4;
    static final int TALLIES = 8;
    static final int SEVERAL_PERMITS = Subject.values().length;

    private static final int PAGE = TALLIES + MAX_CHILDREN;
    private static final VarHandle LONG = JAVA_LONG.varHandle();

    private final MemorySegment ledger;

    Churn(Path directory, Arena arena) throws IOException {
        try (FileChannel file = FileChannel.open(directory.resolve("ledger"), CREATE, READ, WRITE)) {
            ledger = file.map(FileChannel.MapMode.READ_WRITE, 0, 8L * PAGE * (SEVERAL_PERMITS + 1), arena);
        }
    }

    @SuppressWarnings("EnumOrdinal") // Parent and child run the same classes.
    static int page(Subject subject) {
        return subject.rival().ordinal();
    }

    long get(int page, int field) {
        return (long) LONG.getVolatile(ledger, 8L * (page * PAGE + field));
    }

    private void set(int page, int field, long value) {
        LONG.setVolatile(ledger, 8L * (page * PAGE + field), value);
    }

    private long add(int page, int field, long change) {
        return (long) LONG.getAndAdd(ledger, 8L * (page * PAGE + field), change) + change;
    }

    static void start(Path directory, int child) throws IOException {
        Churn churn = new Churn(directory, Arena.global());
        for (Subject subject : Subject.values()) {
            ProcessLock lock =
                    subject.open(directory.resolve(subject.rival().name())).lock();
            for (Thread.Builder threads :
                    List.of(Thread.ofVirtual(), Thread.ofPlatform().daemon())) {
                threads.start(() -> churn.repeat(page(subject), () -> churn.visit(subject, lock, child)));
            }
        }
        ProcessSemaphore semaphore = ProcessLocks.semaphore(directory.resolve("several"), PERMITS);
        for (int i = 0; i < PERMITS; i++) {
            Thread.startVirtualThread(() -> churn.repeat(SEVERAL_PERMITS, () -> churn.occupy(semaphore, child)));
        }
    }

    private void repeat(int page, Coroutine.Action step) {
        try {
            while (true) {
                for (int i = 0; i < 20; i++) {
                    step.run();
                }
                LockSupport.parkNanos(5_000_000); // Leaves the next child some CPU to start on.
            }
        } catch (Exception | Error e) {
            add(page, VIOLATIONS, 1);
            throw new IllegalStateException(e);
        }
    }

    private void visit(Subject subject, ProcessLock lock, int child) throws InterruptedException {
        int page = page(subject);
        try (Hold hold = lock.hold()) {
            long count = get(page, FIRST_HALF);
            boolean halfDone = get(page, SECOND_HALF) != count;
            if (halfDone && !hold.previousHolderDied()) {
                add(page, VIOLATIONS, 1);
            }
            if (!subject.isShared()) {
                add(page, REPAIRS, halfDone ? 1 : 0);
                set(page, FIRST_HALF, ++count);
            }
            if (ThreadLocalRandom.current().nextInt(8) == 0) {
                LockSupport.parkNanos(100_000);
            }
            if (get(page, FIRST_HALF) != count) {
                add(page, VIOLATIONS, 1);
            }
            if (!subject.isShared()) {
                set(page, SECOND_HALF, count);
                add(page, TALLIES + child, 1);
            }
        }
    }

    /** A kill leaves INSIDE too high, so this page's violations only count until the first. */
    private void occupy(ProcessSemaphore semaphore, int child) throws InterruptedException {
        try (Hold _ = semaphore.hold()) {
            if (add(SEVERAL_PERMITS, INSIDE, 1) > PERMITS) {
                add(SEVERAL_PERMITS, VIOLATIONS, 1);
            }
            LockSupport.parkNanos(100_000);
            add(SEVERAL_PERMITS, INSIDE, -1);
            add(SEVERAL_PERMITS, TALLIES + child, 1);
        }
    }
}
