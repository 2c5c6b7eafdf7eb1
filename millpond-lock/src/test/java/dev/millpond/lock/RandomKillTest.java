package dev.millpond.lock;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RandomKillTest {
    private static final int AT_ONCE = 3;
    private static final int KILLS = 8;
    /** By chance, the first few may all miss the holders. */
    private static final int MOST_KILLS = Churn.MAX_CHILDREN - AT_ONCE;

    private static final List<Subject> WRITERS =
            Stream.of(Subject.values()).filter(subject -> !subject.isShared()).toList();

    @TempDir
    Path directory;

    private final List<Child> started = new ArrayList<>();

    @Test
    void noUpdateIsLostAndEveryHalfDoneOneIsReported() throws Exception {
        try (Arena arena = Arena.ofConfined()) {
            Churn ledger = new Churn(directory, arena);
            try {
                killAtRandom(ledger);
            } finally {
                started.forEach(Child::kill);
            }
            for (Subject subject : WRITERS) {
                int page = Churn.page(subject);
                long finished = 0;
                for (int child = 0; child < started.size(); child++) {
                    finished += ledger.get(page, Churn.TALLIES + child);
                }
                assertThat(ledger.get(page, Churn.VIOLATIONS))
                        .as(subject.name())
                        .isZero();
                assertThat(ledger.get(page, Churn.FIRST_HALF)).isBetween(finished, finished + started.size());
                try (Subject.Opened opened = subject.open(directory.resolve(subject.name()))) {
                    opened.lock().hold(Duration.ofSeconds(30)).close();
                }
            }
            assertThat(repairs(ledger)).as("kills that hit a holder").isPositive();
        }
        try (ProcessSemaphore semaphore = ProcessLocks.semaphore(directory.resolve("several"), Churn.PERMITS)) {
            assertThat(semaphore.availablePermits()).isEqualTo(Churn.PERMITS);
        }
    }

    private void killAtRandom(Churn ledger) throws Exception {
        List<Child> alive = new ArrayList<>();
        for (int i = 0; i < AT_ONCE; i++) {
            alive.add(startAndSeeProgress(ledger));
        }
        assertThat(ledger.get(Churn.SEVERAL_PERMITS, Churn.VIOLATIONS)).isZero();
        Random random = new Random(7);
        for (int i = 0; i < KILLS || (i < MOST_KILLS && repairs(ledger) == 0); i++) {
            alive.remove(random.nextInt(AT_ONCE)).kill();
            alive.add(startAndSeeProgress(ledger));
        }
    }

    private static long repairs(Churn ledger) {
        return WRITERS.stream()
                .mapToLong(subject -> ledger.get(Churn.page(subject), Churn.REPAIRS))
                .sum();
    }

    private Child startAndSeeProgress(Churn ledger) throws Exception {
        int number = started.size();
        Child child = new Child();
        started.add(child);
        child.order("churn", number, directory);
        Coroutine.until(() -> ledger.get(Churn.SEVERAL_PERMITS, Churn.TALLIES + number) > 20
                && WRITERS.stream().allMatch(subject -> ledger.get(Churn.page(subject), Churn.TALLIES + number) > 20));
        return child;
    }
}
