package dev.millpond.bench.pool;

import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.Stream;

/** The pools that textbooks build from the JDK's parts: a fixed set of objects, and nothing but borrow and return. */
final class TextbookPools {
    private TextbookPools() {}

    static Lender mutex(int size) {
        return guardedBy(new ReentrantLock(), size);
    }

    /** Borrowing and returning both change the list, so both take the write lock. */
    static Lender readWriteLock(int size) {
        return guardedBy(new ReentrantReadWriteLock().writeLock(), size);
    }

    private static Lender guardedBy(Lock lock, int size) {
        var free = new ArrayDeque<>(objects(size));
        Condition returned = lock.newCondition();
        return work -> {
            Object object;
            lock.lockInterruptibly();
            try {
                while (free.isEmpty()) {
                    returned.await();
                }
                object = free.pop();
            } finally {
                lock.unlock();
            }
            work.run();
            lock.lock();
            try {
                free.push(object);
                returned.signal();
            } finally {
                lock.unlock();
            }
            return object;
        };
    }

    /** The only one of these that serves its waiters in order, as Millpond does. */
    static Lender fairSemaphore(int size) {
        var free = new ConcurrentLinkedQueue<>(objects(size));
        var permits = new Semaphore(size, true);
        return work -> {
            permits.acquire();
            Object object = free.remove();
            work.run();
            free.add(object);
            permits.release();
            return object;
        };
    }

    static Lender channel(int size) {
        var free = new ArrayBlockingQueue<>(size, false, objects(size));
        return work -> {
            Object object = free.take();
            work.run();
            free.put(object);
            return object;
        };
    }

    private static List<Object> objects(int size) {
        return Stream.generate(Object::new).limit(size).toList();
    }
}
