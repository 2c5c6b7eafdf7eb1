package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.AMPLE;
import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class TimerTest {
    @Test
    void aScopeWaitsForItsAfterWhichIsNeverEarly() {
        long start = System.nanoTime();
        var waited = new AtomicLong();
        Co.run(() -> Co.after(BRIEF, () -> waited.set(System.nanoTime() - start)));
        assertThat(waited.get()).isGreaterThanOrEqualTo(BRIEF.toNanos());
    }

    @Test
    void timersEndWithTheirScopeOrTheirHandle() {
        var ran = new AtomicBoolean();
        Co.scope().cancelOnExit().run(() -> {
            Co.after(ChronoUnit.FOREVER.getDuration(), () -> ran.set(true));
            Co.every(ChronoUnit.FOREVER.getDuration(), () -> ran.set(true));
        });
        Co.run(() -> {
            Co.after(AMPLE, () -> ran.set(true)).cancel();
            Co.every(AMPLE, () -> ran.set(true)).cancel();
        });
        assertThat(ran).isFalse();
    }

    @Test
    void aRunStopsItsTimerByCancellingItsParentAndNotItself() {
        var runs = new AtomicLong();
        Co.run(() -> {
            Co.every(Duration.ofMillis(1), () -> {
                Coroutine<?> run = Co.current().orElseThrow();
                (runs.incrementAndGet() < 3 ? run : run.parent().orElseThrow()).cancel();
            });
        });
        assertThat(runs).hasValue(3);
    }

    @Test
    void eachRunEndsWithItsCleanUpsBeforeTheNextBegins() {
        var events = new CopyOnWriteArrayList<String>();
        var thrice = new CountDownLatch(3);
        Co.scope().cancelOnExit().run(() -> {
            Co.every(Duration.ofMillis(1), () -> {
                events.add("run");
                Co.defer(thrice::countDown);
                Co.defer(() -> events.add("clean"));
                Co.sleep(BRIEF);
            });
            thrice.await();
        });
        assertThat(events).startsWith("run", "clean", "run", "clean", "run", "clean");
    }

    @Test
    void runsThatFellDueDuringALongOneAreSkipped() {
        var starts = new ArrayList<Long>();
        var enough = new CountDownLatch(5);
        Co.scope().cancelOnExit().run(() -> {
            Co.every(BRIEF, () -> {
                if (starts.isEmpty()) {
                    Co.sleep(BRIEF.multipliedBy(10));
                }
                starts.add(System.nanoTime());
                enough.countDown();
            });
            enough.await();
        });
        assertThat(starts.get(4) - starts.get(0)).isGreaterThanOrEqualTo(3 * BRIEF.toNanos());
    }

    @Test
    void cancellingATimerCancelsItsRunAndJoinWaitsForThat() {
        var running = new CountDownLatch(1);
        var cleaned = new AtomicBoolean();
        Co.run(() -> {
            var timer = Co.every(BRIEF, () -> {
                Co.defer(() -> {
                    Co.sleep(BRIEF);
                    cleaned.set(true);
                });
                running.countDown();
                forever();
            });
            running.await();
            timer.cancel();
            timer.join();
            assertThat(cleaned).isTrue();
        });
    }

    @Test
    void aFailedRunFailsAPlainScopeButASupervisedTimerGoesOn() {
        var failure = new IllegalStateException("tick");
        Task failing = () -> {
            throw failure;
        };
        assertThatThrownBy(() -> Co.run(() -> Co.every(BRIEF, failing))).isSameAs(failure);

        var thrice = new CountDownLatch(3);
        assertThat(Co.scope().supervised(_ -> thrice.countDown()).cancelOnExit().run(() -> {
                    Coroutine<?> timer = Co.every(BRIEF, failing);
                    thrice.await();
                    return timer.isDone();
                }))
                .isFalse();
    }

    @Test
    void mistakesAreNamed() {
        assertThatThrownBy(() -> Co.after(BRIEF, () -> {})).hasMessageContaining("Co.after needs a coroutine");
        assertThatThrownBy(() -> Co.every(Duration.ZERO, () -> {})).hasMessageContaining("must be positive");
    }
}
