package dev.millpond.examples.coroutine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import dev.millpond.coroutine.Task;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;

class CoroutineExamplesTest {
    private static final List<Integer> TOGETHER = List.of(3, 3, 3, 2, 2, 1, 1, 1, 1, 1);

    // A step waits for a tick from the test, so the counts are exact however busy the machine is.
    private final Channel<String> clock = Channel.rendezvous();
    private final ThreeJobs jobs = new ThreeJobs(() -> clock.pop());

    @Test
    void threeJobsTakeEighteenStepsInSequence() {
        endsAfterExactly(Collections.nCopies(18, 1), jobs::inSequence);
    }

    @Test
    void threeJobsTakeTenStepsUnderWaitAll() {
        endsAfterExactly(TOGETHER, jobs::withWaitAll);
    }

    @Test
    void threeJobsTakeTenStepsUnderAWaitGroup() {
        endsAfterExactly(TOGETHER, jobs::withWaitGroup);
    }

    @Test
    void threeJobsTakeTenStepsUnderAWaitReference() {
        endsAfterExactly(TOGETHER, jobs::withWaitReference);
    }

    @Test
    void threeJobsRunOnTheRealClock() throws Exception {
        List<Integer> steps = outputOf(() -> ThreeJobs.main(new String[0]))
                .lines()
                .map(line -> Integer.valueOf(line.replaceAll("\\D", "")))
                .toList();
        assertThat(steps).hasSize(4).allMatch(count -> count >= 10);
        assertThat(steps.getFirst()).isGreaterThanOrEqualTo(18);
    }

    @Test
    void consumersStoreEveryOrderOnceThroughAFewConnections() throws Exception {
        assertThat(outputOf(() -> ProducerAndConsumers.main(new String[0])))
                .containsPattern("^1000 orders stored through [1-4] connection");
    }

    private void endsAfterExactly(List<Integer> jobsInEachStep, Task way) {
        Co.scope().timeout(Duration.ofMinutes(1)).run(() -> {
            var returned = Channel.<Boolean>buffered(1);
            Coroutine<?> waiting = Co.go(() -> Co.run(() -> {
                way.run();
                returned.push(true);
            }));
            for (int running : jobsInEachStep) {
                await().pollInterval(Duration.ofMillis(1))
                        .until(() -> clock.stats().waitingConsumers() == running);
                assertThat(returned.isEmpty()).as("still waiting").isTrue();
                for (int i = 0; i < running; i++) {
                    clock.push("tick");
                }
            }
            waiting.join();
            assertThat(returned.tryPop()).isPresent();
        });
    }

    private static String outputOf(Task example) throws Exception {
        PrintStream original = System.out;
        var output = new ByteArrayOutputStream();
        System.setOut(new PrintStream(output, true, UTF_8));
        try {
            example.run();
        } finally {
            System.setOut(original);
        }
        return output.toString(UTF_8);
    }
}
