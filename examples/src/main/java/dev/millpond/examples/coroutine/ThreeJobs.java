package dev.millpond.examples.coroutine;

import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Task;
import dev.millpond.coroutine.WaitGroup;
import dev.millpond.coroutine.WaitReference;
import java.time.Duration;
import java.util.List;

/** Jobs of 3, 5 and 10 steps take 18 steps in sequence and 10 together, whichever way the caller waits for them. */
public final class ThreeJobs {
    private static final List<Integer> JOBS = List.of(3, 5, 10);
    private static final Duration STEP = Duration.ofMillis(40);

    private final Task step;

    ThreeJobs(Task step) {
        this.step = step;
    }

    /** Prints how long each way takes. */
    public static void main(String[] args) {
        var jobs = new ThreeJobs(() -> Co.sleep(STEP));
        time("in sequence", jobs::inSequence);
        time("waitAll", jobs::withWaitAll);
        time("WaitGroup", jobs::withWaitGroup);
        time("WaitReference", jobs::withWaitReference);
    }

    void inSequence() throws Exception {
        for (int steps : JOBS) {
            work(steps);
        }
    }

    void withWaitAll() throws InterruptedException {
        for (int steps : JOBS) {
            Co.go(() -> work(steps));
        }
        Co.waitAll();
    }

    void withWaitGroup() throws InterruptedException {
        var group = new WaitGroup();
        for (int steps : JOBS) {
            group.go(() -> work(steps));
        }
        group.await();
    }

    void withWaitReference() throws InterruptedException {
        var reference = new WaitReference();
        for (int steps : JOBS) {
            WaitReference.Share share = reference.share();
            Co.go(() -> {
                try (share) {
                    work(steps);
                }
            });
        }
        reference.await();
    }

    private void work(int steps) throws Exception {
        for (int i = 0; i < steps; i++) {
            step.run();
        }
    }

    private static void time(String name, Task way) {
        Co.run(() -> {
            long start = System.nanoTime();
            way.run();
            System.out.println(name + ": " + (System.nanoTime() - start) / STEP.toNanos() + " steps");
        });
    }
}
