package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Loan;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.sql.SQLException;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A loan that one thread at a time may use, and its open statements and results. Drivers lock their connections, so
 * programs share them between threads.
 *
 * <p>Nearly every connection has one thread, for which the lock is a compare-and-set to enter and a plain release to
 * leave. Nobody is woken, so the first thread that finds it taken polls; it then replaces the lock with a real one, for
 * good. All this is here, and not in parts of its own, so that a borrow allocates one object of 64 bytes.
 */
@SuppressWarnings("ReferenceEquality") // Nodes of a list.
abstract class Guarded extends Loan<Session> {
    private static final int FREE = 0;
    private static final int REPLACED = 2;
    private static final long POLL_NANOS = 100_000;
    private static final VarHandle OWNER = field(MethodHandles.lookup(), "owner", int.class);

    /** There the JIT compiler makes one instruction of a volatile store, and puts a full fence before a release. */
    private static final boolean VOLATILE_IS_CHEAPER = "aarch64".equals(System.getProperty("os.arch"));

    /** {@link #FREE}, {@link #REPLACED}, or the odd number that stands for the owning thread. */
    private volatile int owner;

    // All guarded by the lock.
    private byte reentries;
    private @Nullable Child only;
    private @Nullable History history;

    /** How many children need the session: for open results, or for a parameter that cannot be bound twice. */
    int holdingChildren;

    static VarHandle field(MethodHandles.Lookup owner, String name, Class<?> type) {
        try {
            return owner.findVarHandle(owner.lookupClass(), name, type);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    final History history() {
        History known = history;
        if (known == null) {
            known = new History();
            history = known;
        }
        return known;
    }

    final @Nullable History historyIfAny() {
        return history;
    }

    // The lock.

    final void lock() {
        if (!tryLock()) {
            lockSlowly();
        }
    }

    final boolean tryLock() {
        int me = currentThread();
        int seen = (int) OWNER.compareAndExchange(this, FREE, me);
        if (seen == me) {
            reentries++;
        }
        return seen == FREE || seen == me || (seen == REPLACED && realLock().tryLock());
    }

    private static int currentThread() {
        return (int) (Thread.currentThread().threadId() << 1) | 1;
    }

    final boolean isLockedByCurrentThread() {
        int seen = owner;
        return seen == REPLACED ? realLock().isHeldByCurrentThread() : seen == currentThread();
    }

    private void lockSlowly() {
        boolean interrupted = false;
        // Even numbers stand for no thread, so nobody mistakes this one for a lock of its own.
        while (owner != REPLACED && !OWNER.compareAndSet(this, FREE, -REPLACED)) {
            interrupted |= Thread.interrupted();
            LockSupport.parkNanos(this, POLL_NANOS);
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        if (owner == REPLACED) {
            realLock().lock();
            return;
        }
        int next = FREE;
        try {
            var real = new ReentrantLock(true);
            history().lock = real;
            real.lock();
            next = REPLACED;
        } finally {
            owner = next;
        }
    }

    /** Whether the next {@link #release} frees the lock. */
    final boolean isOutermost() {
        return (int) OWNER.get(this) == REPLACED ? realLock().getHoldCount() == 1 : reentries == 0;
    }

    final void release() {
        if ((int) OWNER.get(this) == REPLACED) {
            realLock().unlock();
        } else if (reentries > 0) {
            reentries--;
        } else if (VOLATILE_IS_CHEAPER) {
            owner = FREE;
        } else {
            OWNER.setRelease(this, FREE);
        }
    }

    /** Whether no thread is in a call, and none has ever had to wait for another. */
    final boolean isIdle() {
        return owner == FREE;
    }

    private ReentrantLock realLock() {
        return Objects.requireNonNull(history().lock);
    }

    // Children. Most connections have one open at a time, which costs a plain store; the rest are in a list.

    final void adopt(Child child) {
        if (only == null) {
            only = child;
            return;
        }
        History record = history();
        child.next = record.children;
        if (record.children != null) {
            record.children.previous = child;
        }
        record.children = child;
    }

    final void forget(Child child) {
        if (only == child) {
            only = null;
            return;
        }
        if (child.previous != null) {
            child.previous.next = child.next;
        } else if (history != null && history.children == child) {
            history.children = child.next;
        }
        if (child.next != null) {
            child.next.previous = child.previous;
        }
        child.next = null;
        child.previous = null;
    }

    /** One of the children, or null if there are none. */
    final @Nullable Child anyChild() {
        return only != null || history == null ? only : history.children;
    }

    final void forEachChild(Call<Child> action) throws SQLException {
        if (only instanceof Child child) {
            action.run(child);
        }
        for (Child child = history == null ? null : history.children; child != null; child = child.next) {
            action.run(child);
        }
    }
}
