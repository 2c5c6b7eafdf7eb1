package dev.millpond.lock;

import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Condition;

/** Every way to hold a lock, behind one interface, so that one test covers them all. */
enum Subject {
    MUTEX,
    SPIN,
    SEMAPHORE,
    WRITE_LOCK,
    FILE,
    READ_LOCK,
    FILE_SHARED;

    record Opened(ProcessLock lock, Runnable closer) implements AutoCloseable {
        @Override
        public void close() {
            closer.run();
        }
    }

    /** What conflicts with this on the same file. */
    Subject rival() {
        return switch (this) {
            case READ_LOCK -> WRITE_LOCK;
            case FILE_SHARED -> FILE;
            default -> this;
        };
    }

    boolean isShared() {
        return rival() != this;
    }

    Opened open(Path path) {
        return switch (this) {
            case MUTEX, SPIN -> {
                ProcessMutex lock = this == MUTEX ? ProcessLocks.mutex(path) : ProcessLocks.spin(path);
                yield new Opened(lock, lock::close);
            }
            case SEMAPHORE -> {
                ProcessSemaphore semaphore = ProcessLocks.semaphore(path, 1);
                yield new Opened(new OnePermit(semaphore), semaphore::close);
            }
            case WRITE_LOCK, READ_LOCK, FILE, FILE_SHARED -> {
                ProcessReadWriteLock lock = rival() == FILE ? ProcessLocks.file(path) : ProcessLocks.readWrite(path);
                yield new Opened(isShared() ? lock.readLock() : lock.writeLock(), lock::close);
            }
        };
    }

    private record OnePermit(ProcessSemaphore semaphore) implements ProcessLock {
        @Override
        public void lock() {
            semaphore.acquireUninterruptibly();
        }

        @Override
        public void lockInterruptibly() throws InterruptedException {
            semaphore.acquire();
        }

        @Override
        public boolean tryLock() {
            return semaphore.tryAcquire();
        }

        @Override
        public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
            return semaphore.tryAcquire(time, unit);
        }

        @Override
        public void unlock() {
            semaphore.release();
        }

        @Override
        public Hold hold() throws InterruptedException {
            return semaphore.hold();
        }

        @Override
        public Hold hold(Duration timeout) throws InterruptedException, TimeoutException {
            return semaphore.hold(timeout);
        }

        @Override
        public boolean previousHolderDied() {
            return semaphore.previousHolderDied();
        }

        @Override
        public boolean isHeldByCurrentThread() {
            throw new UnsupportedOperationException();
        }

        @Override
        public Condition newCondition() {
            throw new UnsupportedOperationException();
        }
    }
}
