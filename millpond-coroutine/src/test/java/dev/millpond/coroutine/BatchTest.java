package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BatchTest {
    @Test
    void jobsRunSideBySideAndResultsKeepTheirOrder() {
        var secondRan = new CountDownLatch(1);
        List<String> results = Co.batch(
                () -> {
                    secondRan.await();
                    return "first";
                },
                () -> {
                    secondRan.countDown();
                    return null;
                });
        assertThat(results).containsExactly("first", null);
        assertThat(Co.batch(List.<Callable<String>>of())).isEmpty();
    }

    @Test
    void aChannelIsMappedUntilItClosesOrAJobFails() {
        Channel<Integer> numbers = Channel.unbounded();
        numbers.tryPush(0);
        assertThatThrownBy(() -> Co.map(numbers, 2, number -> 6 / number)).isInstanceOf(ArithmeticException.class);
        List.of(1, 2, 3).forEach(numbers::tryPush);
        numbers.close();
        assertThat(Co.map(numbers, 2, number -> 6 / number)).containsExactly(6, 3, 2);
    }

    @Test
    void theLimitIsReachedAndNeverPassed() {
        var running = new AtomicInteger();
        var most = new AtomicInteger();
        var threeAtOnce = new CountDownLatch(3);
        List<Integer> items = IntStream.range(0, 500).boxed().toList();
        List<Integer> results = Co.map(items, 3, item -> {
            most.accumulateAndGet(running.incrementAndGet(), Math::max);
            threeAtOnce.countDown();
            threeAtOnce.await();
            Co.sleep(Duration.ZERO);
            running.decrementAndGet();
            return item;
        });
        assertThat(results).isEqualTo(items);
        assertThat(most).hasValue(3);
        assertThatThrownBy(() -> Co.map(items, 0, item -> item)).hasMessageContaining("at least 1, but is 0");
    }

    @Test
    void aFailureCancelsRunningJobsAndStartsNoMore() {
        var started = new CopyOnWriteArrayList<Integer>();
        assertThatThrownBy(() -> Co.map(List.of(1, 2, 3, 4), 2, item -> {
                    started.add(item);
                    if (item == 1) {
                        forever();
                    }
                    throw new IOException("item " + item);
                }))
                .hasRootCauseMessage("item 2");
        assertThat(started).containsExactlyInAnyOrder(1, 2);
    }

    @Test
    void aFailingIteratorCancelsWhatWasStarted() {
        Iterable<Integer> items = () -> Stream.of(1, 0).map(i -> 1 / i).iterator();
        assertThatThrownBy(() -> Co.map(items, _ -> Channel.rendezvous().pop()))
                .isInstanceOf(ArithmeticException.class);
    }

    @Test
    void anEnclosingDeadlineStopsTheJobs() {
        assertThatThrownBy(() -> Co.scope()
                        .timeout(BRIEF)
                        .run(() -> Co.map(
                                List.of(1, 2, 3), 1, _ -> Channel.rendezvous().pop())))
                .isInstanceOf(DeadlineExceededException.class)
                .hasNoSuppressedExceptions();
    }

    @Test
    void anInterruptedCallerNeverGetsPartOfTheResults() {
        Thread.currentThread().interrupt();
        Throwable thrown = catchThrowable(() -> Co.map(List.of(1, 2), item -> item));
        assertThat(Thread.interrupted()).isTrue();
        assertThat(thrown).isInstanceOf(CancellationException.class);
    }
}
