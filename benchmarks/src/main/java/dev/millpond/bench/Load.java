package dev.millpond.bench;

import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import org.openjdk.jmh.runner.RunnerException;

/** Callers that repeat an operation while it is warmed up and timed: {@code trial.callers(1024).loop(c -> query())}. */
public final class Load {
    private final Trial trial;
    private final int callers;
    private boolean platform;
    private boolean timed = true;

    Load(Trial trial, int callers) {
        this.trial = trial;
        this.callers = callers;
    }

    /** Uses platform threads. */
    public Load platform() {
        return platform(true);
    }

    /** Uses platform threads if {@code platform}, or else virtual ones. */
    public Load platform(boolean platform) {
        this.platform = platform;
        return this;
    }

    /** Measures no latency in a {@link #loop}, for operations so short that two clock reads would show. */
    public Load untimed() {
        timed = false;
        return this;
    }

    /**
     * Times a short operation with JMH, which consumes its result. Virtual threads that never block need a core each,
     * so keep the callers few.
     */
    public Measurement jmh(Callable<?> operation) throws RunnerException {
        return ShortOperation.measure(trial, callers, platform, operation);
    }

    /** A closed loop: each caller starts its next operation as soon as the last one ends. */
    public Measurement loop(Operation operation) throws InterruptedException {
        var meter = new Meter(callers, operation);
        // Nobody begins until all have started: the scheduler may never get to a new thread while others keep it busy.
        var gate = new CountDownLatch(callers);
        ThreadFactory threads = threads();
        for (int i = 0; i < callers; i++) {
            int caller = i;
            meter.enter();
            threads.newThread(() -> repeat(meter, gate, caller)).start();
        }
        gate.await();
        return meter.measure(trial, true);
    }

    private void repeat(Meter meter, CountDownLatch gate, int caller) {
        try {
            gate.countDown();
            gate.await();
            while (meter.running()) {
                if (timed) {
                    meter.time(caller, System.nanoTime());
                } else {
                    meter.count(caller);
                }
            }
        } catch (InterruptedException e) {
            meter.failed(e);
        } finally {
            meter.leave();
        }
    }

    /** A closed loop in which every operation runs on a new thread, as in a server. */
    public Measurement threadPerRequest(Operation operation) throws InterruptedException {
        var meter = new Meter(callers, operation);
        ThreadFactory threads = threads();
        for (int caller = 0; caller < callers; caller++) {
            meter.enter();
            request(meter, threads, caller);
        }
        return meter.measure(trial, true);
    }

    private static void request(Meter meter, ThreadFactory threads, int caller) {
        long start = System.nanoTime();
        threads.newThread(() -> {
                    meter.time(caller, start);
                    if (meter.running()) {
                        request(meter, threads, caller);
                    } else {
                        meter.leave();
                    }
                })
                .start();
    }

    /**
     * An open loop: operations arrive on new threads at a fixed rate, however slow the earlier ones are. Latency counts
     * from when each was due. Arrivals take the callers' numbers in turn.
     */
    public Measurement fixedRate(double perSecond, Operation operation) throws InterruptedException {
        var meter = new Meter(callers, operation);
        meter.enter();
        Thread.ofPlatform().daemon().start(() -> arrive(meter, 1e9 / perSecond));
        return meter.measure(trial, false);
    }

    private void arrive(Meter meter, double nanosApart) {
        ThreadFactory threads = threads();
        long origin = System.nanoTime();
        for (long arrival = 0; meter.running(); arrival++) {
            long due = origin + (long) ((double) arrival * nanosApart);
            for (long early; (early = due - System.nanoTime()) > 0; ) {
                LockSupport.parkNanos(early);
            }
            int caller = (int) (arrival % callers);
            meter.enter();
            threads.newThread(() -> {
                        meter.time(caller, due);
                        meter.leave();
                    })
                    .start();
        }
        meter.leave();
    }

    private ThreadFactory threads() {
        return (platform ? Thread.ofPlatform().daemon() : Thread.ofVirtual()).factory();
    }
}
