package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class WaitGroupTest {
    @Test
    void everyWaiterGoesOnAtZeroEvenIfTheCountRisesAgainAtOnce() {
        var group = new WaitGroup(2);
        Co.run(() -> {
            untilParked(Co.go(() -> group.await()));
            untilParked(Co.go(() -> group.await()));
            group.done();
            assertThat(group.await(BRIEF)).isFalse();
            group.done();
            group.add();
        });
        assertThat(group.count()).isEqualTo(1);
    }

    @Test
    void aBadCountThrowsAndChangesNothing() throws InterruptedException {
        var group = new WaitGroup();
        assertThatThrownBy(group::done)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("negative");
        assertThatThrownBy(() -> group.go(() -> {})).hasMessageContaining("WaitGroup.go needs a coroutine");
        assertThat(group.await(Duration.ZERO)).isTrue();
        group.add(Integer.MAX_VALUE);
        assertThatThrownBy(group::add).hasMessageContaining("overflow");
        assertThat(group.count()).isEqualTo(Integer.MAX_VALUE);
    }

    @Test
    void goCountsACoroutineUntilItsCleanUpsEndAlsoWhenCancelled() {
        var cleanedUp = new AtomicBoolean();
        Co.run(() -> {
            var group = new WaitGroup();
            group.go(() -> {
                        Co.defer(() -> {
                            Co.sleep(BRIEF);
                            cleanedUp.set(true);
                        });
                        forever();
                    })
                    .cancel();
            group.await();
            assertThat(cleanedUp).isTrue();
        });
    }

    @Test
    void aWaiterNeverCarriesOnPastAFailedChild() {
        var carriedOn = new AtomicInteger();
        for (int i = 0; i < 2000; i++) {
            assertThatThrownBy(() -> Co.run(() -> {
                        var group = new WaitGroup();
                        for (int child = 0; child < 2; child++) {
                            group.go(() -> {
                                throw new IOException();
                            });
                        }
                        group.await();
                        carriedOn.incrementAndGet();
                    }))
                    .hasCauseInstanceOf(IOException.class);
        }
        assertThat(carriedOn).hasValue(0);
    }

    @Test
    void aReferenceWaitsForEveryShareAndCountsEachOnce() throws InterruptedException {
        var reference = new WaitReference();
        WaitReference.Share first = reference.share();
        WaitReference.Share handedOn = first.share();
        first.close();
        first.close();
        assertThat(reference.shares()).isEqualTo(1);
        assertThat(reference.await(BRIEF)).isFalse();
        assertThatThrownBy(first::share).hasMessageContaining("has been released");
        Thread.ofPlatform().start(handedOn::close);
        reference.await();
        assertThat(reference.shares()).isZero();
    }
}
