package dev.millpond.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class LoadTest {
    private final Trial trial = new Trial(Duration.ZERO, Duration.ofMillis(100));

    @Test
    void anOperationThatOutlastsTheRunIsStarvedAndStillTimed() throws InterruptedException {
        Measurement figures = trial.callers(3).loop(_ -> Thread.sleep(1_000));

        assertThat(figures.get(Metric.STARVED)).isEqualTo(3);
        assertThat(figures.get(Metric.RATE)).isZero();
        assertThat(figures.get(Metric.P999)).isGreaterThanOrEqualTo(1e9);
    }

    @Test
    void processorTimeIsForEachOperationAndLeavesOutWaiting() throws InterruptedException {
        var longer = new Trial(Duration.ZERO, Duration.ofSeconds(1));

        Measurement figures = longer.callers(10).loop(_ -> Thread.sleep(200));

        assertThat(figures.get(Metric.CPU)).isBetween(0.0, 100e6);
        assertThat(figures.times(2).get(Metric.CPU)).isEqualTo(figures.get(Metric.CPU) / 2);
    }

    @Test
    void failuresAreCounted() throws InterruptedException {
        var failed = new AtomicBoolean();

        Measurement figures = trial.callers(2).threadPerRequest(_ -> {
            if (!failed.getAndSet(true)) {
                throw new IllegalStateException("expected by the test");
            }
            Thread.sleep(1);
        });

        assertThat(figures.get(Metric.ERRORS)).isEqualTo(1);
    }
}
