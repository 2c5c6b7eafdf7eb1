package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.net.ConnectException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class RaceTest {
    private static final class OutcomeUnknownException extends Exception {
        private static final long serialVersionUID = 1;

        OutcomeUnknownException() {
            super(new InterruptedException());
        }
    }

    private static Callable<String> failing(Exception failure) {
        return () -> {
            throw failure;
        };
    }

    /** As a driver does: it keeps the interrupt status, and throws something of its own. */
    private static Callable<String> failingOnceCancelled(Exception failure) {
        return () -> {
            assertThatThrownBy(Conditions::forever).isInstanceOf(InterruptedException.class);
            Thread.currentThread().interrupt();
            throw failure;
        };
    }

    @Test
    void theFirstSuccessWinsOnceTheOthersHaveCleanedUp() {
        var cleaned = new AtomicBoolean();
        var failed = new CountDownLatch(1);
        String winner = Co.race(
                () -> {
                    Co.defer(() -> cleaned.set(true));
                    forever();
                    return "slow";
                },
                () -> {
                    Co.defer(failed::countDown);
                    throw new IOException("first, but no success");
                },
                () -> {
                    failed.await();
                    return "quick";
                });
        assertThat(winner).isEqualTo("quick");
        assertThat(cleaned).isTrue();
    }

    @Test
    void nullIsASuccessAndALateLoserDoesNotSpoilIt() {
        assertThat(Co.<String>race(() -> null, failingOnceCancelled(new IOException("late"))))
                .isNull();
    }

    @Test
    void aFailedChildOfAJobFailsTheRace() {
        var failure = new IllegalStateException();
        Callable<String> parent = () -> {
            Co.go(failing(failure));
            forever();
            return "never";
        };
        assertThatThrownBy(() -> Co.race(parent, failingOnceCancelled(new InterruptedException())))
                .isSameAs(failure);
    }

    @Test
    void whenAllFailEveryFailureIsThrown() {
        var one = new IllegalStateException("one");
        var two = new IllegalArgumentException("two");
        Throwable thrown = catchThrowable(() -> Co.race(failing(one), failing(two)));
        assertThat(thrown.getSuppressed()).hasSize(1);
        assertThat(List.of(thrown, thrown.getSuppressed()[0])).containsExactlyInAnyOrder(one, two);
        assertThatThrownBy(() -> Co.race(List.<Callable<String>>of())).hasMessageContaining("at least one job");
    }

    @Test
    void anUnknownOutcomeIsThrownEvenIfAnotherWins() {
        var unknown = new OutcomeUnknownException();
        assertThatThrownBy(() -> Co.race(() -> "won", failingOnceCancelled(unknown)))
                .hasCauseReference(unknown);
    }

    @Test
    void anUnknownOutcomeBehindAJobsOwnDeadlineIsThrownToo() {
        var unknown = new OutcomeUnknownException();
        var expired = new CountDownLatch(1);
        Callable<String> write = () -> {
            Co.defer(expired::countDown);
            return Co.scope().timeout(BRIEF).run(failingOnceCancelled(unknown));
        };
        assertThatThrownBy(() -> Co.race(write, () -> {
                    expired.await();
                    return "won";
                }))
                .isInstanceOf(DeadlineExceededException.class)
                .hasSuppressedException(unknown);
    }

    @Test
    void aFailureToCloseCountsAlsoWhenTheInterruptIsWrapped() {
        var ofClose = new IllegalStateException("close");
        var interrupt = new InterruptedException();
        interrupt.addSuppressed(ofClose);
        assertThatThrownBy(() ->
                        Co.scope().cancelOnExit().run(() -> Co.go(failingOnceCancelled(new IOException(interrupt)))))
                .isSameAs(ofClose);
    }

    @Test
    void aDeadlineCancelsTheWholeRace() {
        Callable<String> endless = failingOnceCancelled(new IOException(new InterruptedException()));
        assertThatThrownBy(() -> Co.scope().timeout(BRIEF).run(() -> Co.race(endless, endless)))
                .isInstanceOf(DeadlineExceededException.class)
                .hasNoSuppressedExceptions();
    }

    @Test
    void afterACancelARealFailureAndAnUnknownOutcomeStillFailAScope() {
        for (Exception real : List.of(new ConnectException("Connection refused"), new OutcomeUnknownException())) {
            var wrapped = new IllegalStateException(real);
            assertThatThrownBy(() -> Co.scope().cancelOnExit().run(() -> Co.go(failingOnceCancelled(wrapped))))
                    .isSameAs(wrapped);
        }
    }
}
