package dev.millpond.cli;

import dev.millpond.coroutine.Co;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolListener;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.HdrHistogram.ConcurrentHistogram;
import org.HdrHistogram.Histogram;

/** Times a backend at one pool size after another, smallest first. */
final class Experiment {
    private final Backend backend;
    private final int coroutines;
    private final Duration duration;
    private int size;

    Experiment(Backend backend, Workload workload) {
        this.backend = backend;
        this.coroutines = workload.coroutines;
        this.duration = workload.duration;
    }

    Sample measure(int newSize) throws InterruptedException {
        Pool<?> pool = backend.engine();
        var refusal = new CompletableFuture<Throwable>();
        // The pool would retry, and its callers wait, for as long as the server is away.
        var watch = new PoolListener() {
            @Override
            public void openFailed(Throwable failure) {
                if (refusal.complete(failure)) {
                    Thread.startVirtualThread(() -> pool.close(Duration.ZERO));
                }
            }
        };
        pool.addListener(watch);
        try {
            return measure(pool, newSize);
        } catch (RuntimeException e) {
            throw refusal.isDone() ? Failure.cannotConnect(refusal.join()) : e;
        } finally {
            pool.removeListener(watch);
        }
    }

    private Sample measure(Pool<?> pool, int newSize) throws InterruptedException {
        boolean first = size == 0;
        backend.resize(newSize);
        pool.fill();
        size = newSize;

        Set<Long> connections = ConcurrentHashMap.newKeySet();
        if (!pipelining()) {
            Extra identify = (connection, late) -> {
                // A round trip for each caller still queued would take a minute on a distant server.
                if (!late || connections.size() < newSize) {
                    connection.sessionId().ifPresent(connections::add);
                }
            };
            new Round(identify).run(duration.dividedBy(8));
        }
        // The first size also pays for compiling the driver, which would make every later one look better.
        new Round((_, _) -> {}).run(first ? duration : duration.dividedBy(8));

        var round = new Round((_, _) -> {});
        Duration time = round.run(duration);
        long queries = round.latencies.getTotalCount();
        return new Sample(
                coroutines,
                size,
                connections.isEmpty() ? size : connections.size(),
                queries,
                time.toNanos() / 1e9,
                queries * 1e9 / time.toNanos(),
                round.latencies.getValueAtPercentile(99) / 1e6,
                round.queryTimes.getValueAtPercentile(99) / 1e6,
                round.waits.getValueAtPercentile(99.9) / 1e6);
    }

    private boolean pipelining() {
        return backend.pipelinedConnections() > 0;
    }

    private interface Extra {
        void on(Backend.Borrowed connection, boolean late) throws SQLException;
    }

    /** All coroutines loop on borrow, query and return until the time is up. The first failure ends it. */
    private final class Round {
        private final Histogram waits = new ConcurrentHistogram(2);
        private final Histogram queryTimes = new ConcurrentHistogram(2);
        private final Histogram latencies = new ConcurrentHistogram(2);
        private final CountDownLatch ready = new CountDownLatch(coroutines);
        private final CountDownLatch finished = new CountDownLatch(coroutines);
        private final Set<Thread> callers = ConcurrentHashMap.newKeySet();
        private volatile boolean stopped;
        private volatile long lastExit = System.nanoTime();
        private final Extra extra;
        private final CompletableFuture<Long> start = new CompletableFuture<>();

        Round(Extra extra) {
            this.extra = extra;
        }

        Duration run(Duration length) {
            Watchdog.run(this::due, () -> runCoroutines(length));
            return Duration.ofNanos(System.nanoTime() - start.join());
        }

        /**
         * A long queue may still be emptying when the time is up, and a slow query may just have begun. A short warm-up
         * gets the whole duration too, so that raising it is enough for a slow query.
         */
        private long due() {
            long timeUp = start.getNow(System.nanoTime()) + duration.toNanos();
            return Math.max(timeUp, lastExit) + queryTimes.getMaxValue();
        }

        private void runCoroutines(Duration length) {
            Co.run(() -> {
                for (int i = 0; i < coroutines; i++) {
                    int number = i;
                    Co.go(() -> loop(number, length.toNanos()));
                }
                ready.await();
                start.complete(System.nanoTime()); // Wakes all at once, where a latch would wake one after another.
                if (pipelining()) {
                    stopStragglers(length.multipliedBy(2));
                }
            });
        }

        /** With pipelining the queue is inside the statement, so only an interrupt gets a caller out of it. */
        private void stopStragglers(Duration patience) throws InterruptedException {
            while (!finished.await(patience.toNanos(), TimeUnit.NANOSECONDS) && latencies.getTotalCount() == 0) {}
            stopped = true;
            callers.forEach(Thread::interrupt);
        }

        private void loop(int number, long nanos) throws InterruptedException, ExecutionException {
            ready.countDown();
            long deadline = start.get() + nanos;
            callers.add(Thread.currentThread());
            try {
                while (!stopped && takeTurn(number, deadline)) {}
            } catch (SQLException | RuntimeException e) {
                if (!stopped) {
                    throw new Failure("The query failed", e);
                }
            } finally {
                lastExit = System.nanoTime();
                finished.countDown();
            }
        }

        /** Those still queued when the time is up run nothing, or a slow query would go on for minutes. */
        private boolean takeTurn(int number, long deadline) throws SQLException {
            long asked = System.nanoTime();
            try (Backend.Borrowed connection = backend.borrow()) {
                long got = System.nanoTime();
                waits.recordValue(got - asked);
                boolean late = got - deadline > 0 && latencies.getTotalCount() > 0;
                extra.on(connection, late);
                if (late) {
                    return false;
                }
                connection.query(number);
                long done = System.nanoTime();
                queryTimes.recordValue(done - got);
                latencies.recordValue(done - asked);
                return done - deadline < 0;
            }
        }
    }
}
