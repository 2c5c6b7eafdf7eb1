package dev.millpond.lock;

import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * This process's place in one lock file, shared by all its handles to that file.
 *
 * <h2>Design</h2>
 *
 * <p>The lock is a few words of a file that every process maps, so taking it is one compare-and-set. What the words
 * hold is the number of a <i>seat</i>. A process sits in seat n by keeping a kernel lock on byte n of the file. The
 * kernel drops that lock when the process dies, keeps it while the process is paused, and has none after a reboot, so
 * "can I lock byte n?" asks exactly "is seat n's holder gone?", with no process id, heartbeat or timeout. A second
 * copy of this library in the JVM takes another seat and is, to the protocol, another process.
 *
 * <p><b>A kill at any instruction.</b> The one atomic write that takes a hold also names its seat, and the one that
 * releases it erases the name; there is no shared total to keep in step. Whoever finds a seat's byte unlocked locks
 * it, frees what the seat held ({@link Holders#evict}) and only then lets go, or sits down there. Holding the byte
 * meanwhile is what stops the number being reused under the evictor. Everything else in the file, the {@link Turn} and
 * the {@link Bell}, only decides who tries when, and heals by itself.
 *
 * <p><b>Waiting.</b> Threads queue inside the process ({@link WaitQueue}), and only the first of them watches the
 * file. Newcomers may barge, which is what makes a busy lock fast, until a waiter posts its turn.
 *
 * <p><b>Closing.</b> A count of users would double the cost of a hold, so the holds in the file serve as one. A closer
 * marks its handle and then looks for holds; a taker takes its hold and then looks at its handle, and backs out if it
 * is closed. One of them sees the other. If there are holds, the last release frees the seat. Freeing it swaps the
 * mapping for private memory, so a thread that is too late takes a lock that nobody else can see, and backs out of that;
 * a real hold that it had no time to undo is evicted like a dead process's.
 *
 * <p><b>Rejected.</b> Robust pthread mutexes belong to a kernel thread, which a coroutine leaves at every park, and do
 * not survive a reboot. A kernel lock per hold costs two system calls. An in-process lock in front of the shared word
 * is simpler, but doubles the atomic operations. Closing a shared arena would unmap at once, but the JVM stops a
 * racing platform thread with an asynchronous exception that also sets its interrupt status.
 */
final class Seat {
    final int number;
    final Holders holders;
    final Turn turn;
    final Bell bell;

    /** How the lock is held: for read-write kinds the write access, then the read access; otherwise just one. */
    final List<Access> accesses;

    /** Set while no handle is open, which makes every release check whether it was the last. */
    volatile boolean unused;

    /** Open handles. Guarded by {@link OpenSeats}. */
    int handles;

    /** Its descriptors are guarded by this. */
    private final LockFile lockFile;

    private final @Nullable RecordLock recordLock;
    private final MemorySegment memory;

    /** Takes over the file and the record lock, unless it throws. */
    Seat(LockFile lockFile, @Nullable RecordLock recordLock) {
        this.lockFile = lockFile;
        this.recordLock = recordLock;
        Format format = lockFile.format();
        number = sitDown(lockFile.file());
        memory = lockFile.file().map(format.size());
        holders = new Holders(memory, format);
        turn = new Turn(memory);
        bell = new Bell(memory, this::wakeFirstWaiters);
        accesses = switch (format.kind()) {
            case MUTEX, SPIN -> List.of(new ExclusiveAccess(this, format.kind()));
            case SEMAPHORE -> List.of(new PermitAccess(this, format.permits()));
            case READ_WRITE, FILE -> {
                ExclusiveAccess write = new ExclusiveAccess(this, format.kind());
                ReadAccess read = new ReadAccess(this, write);
                yield recordLock == null
                        ? List.of(write, read)
                        : List.of(new FileAccess(this, write, recordLock), new FileAccess(this, read, recordLock));
            }
        };
        holders.admit(number);
        evict(number);
    }

    private static int sitDown(Descriptor file) {
        for (int seat = 1; seat <= Format.MAX_SEATS; seat++) {
            if (file.trySetLock(Descriptor.EXCLUSIVE, seat, 1)) {
                return seat;
            }
        }
        throw file.refusal("it is open in " + Format.MAX_SEATS
                + " processes, which is the limit, or another program has locked the whole file");
    }

    /** The file that the user named, and not its companion. */
    Path path() {
        return recordLock != null ? recordLock.path : lockFile.file().path;
    }

    Descriptor.Identity identity() {
        return lockFile.file().identity();
    }

    /**
     * Frees the holds of dead processes, and returns whether there were any. Synchronized because the byte locks do
     * not exclude this process's own threads from each other.
     */
    synchronized boolean evictTheDead() {
        boolean found = false;
        for (int other : holders.seats()) {
            if (other != number && lockFile.file().trySetLock(Descriptor.EXCLUSIVE, other, 1)) {
                try {
                    found |= evict(other);
                } finally {
                    lockFile.file().unlock(other, 1);
                }
            }
        }
        return found;
    }

    private boolean evict(int seat) {
        if (!holders.evict(seat)) {
            return false;
        }
        turn.clear(); // It may well be the dead process's.
        bell.ring();
        return true;
    }

    /** Follows every write that gives up a hold. */
    void released() {
        bell.ring();
        if (unused) {
            OpenSeats.freeIfIdle(this);
        }
    }

    private void wakeFirstWaiters() {
        for (Access access : accesses) {
            access.queue.wakeFirst();
        }
    }

    boolean holdsAnything() {
        return holders.seats().contains(number);
    }

    synchronized void free() {
        try (lockFile;
                recordLock) {
            bell.ring();
            lockFile.file().detach(memory);
        }
    }
}
