package dev.millpond.pool;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;

/** The calls that wait for the whole pool: until it is full, or until it has closed. */
final class Completion<T> {
    private final Engine<T> engine;
    private final Settings<T> settings;
    private final Queue<Thread> waiting = new ConcurrentLinkedQueue<>();

    Completion(Engine<T> engine, Settings<T> settings) {
        this.engine = engine;
        this.settings = settings;
    }

    void jobEnded() {
        waiting.forEach(LockSupport::unpark);
    }

    /** {@code patience} is how long to go on while nothing opens. */
    void fill(long patience) throws InterruptedException {
        long start = System.nanoTime();
        long deadline = start + patience;
        waiting.add(Thread.currentThread());
        try {
            for (int most = 0; ; LockSupport.parkNanos(this, Housekeeper.BEAT)) {
                engine.requireOpen();
                Messages.Snapshot<T> state = engine.snapshot();
                int size = state.stats().size();
                if (size >= state.stats().maximumSize()) {
                    return;
                }
                if (engine.rejectionSince(start) instanceof Throwable failure) {
                    throw Messages.openFailed(settings.name(), failure);
                }
                if (size > most) {
                    most = size;
                    deadline = System.nanoTime() + patience;
                } else if (System.nanoTime() - deadline >= 0) {
                    throw Messages.fillTimeout(settings, patience, state);
                }
                engine.fillFor(Housekeeper.TICK);
                if (Thread.interrupted()) {
                    throw new InterruptedException("Interrupted while filling pool " + settings.name() + ".");
                }
            }
        } finally {
            waiting.remove(Thread.currentThread());
            engine.fillFor(0);
        }
    }

    void close(long grace) {
        Thread self = Thread.currentThread();
        engine.close(grace);
        if (engine.hasJobOn(self)) {
            return; // A listener or a hook is closing the pool, and would wait for the place that its own job takes.
        }
        boolean interrupted = false;
        waiting.add(self);
        // Every job has a deadline, so this ends.
        while (!engine.isDrained()) {
            LockSupport.parkNanos(this, Housekeeper.BEAT);
            if (Thread.interrupted()) {
                interrupted = true;
                engine.close(0);
            }
        }
        waiting.remove(self);
        if (interrupted) {
            self.interrupt();
        }
    }
}
