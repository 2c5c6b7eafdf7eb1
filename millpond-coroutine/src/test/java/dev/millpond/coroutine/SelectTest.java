package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;

class SelectTest {
    private final Channel<String> left = Channel.buffered(2);
    private final Channel<String> right = Channel.buffered(2);
    private final Channel<String> meeting = Channel.rendezvous();

    private Select<String> either() {
        return new Select<String>().onPop(right, item -> "right " + item).onPop(left, item -> "left " + item);
    }

    @Test
    void theFirstReadyCaseWinsAndTheSelectCanBeUsedAgain() throws InterruptedException {
        left.push("a");
        right.push("b");
        Select<String> select = either();
        assertThat(select.await()).isEqualTo("right b");
        assertThat(select.orElse(() -> "none")).isEqualTo("left a");
        assertThat(select.orElse(() -> "none")).isEqualTo("none");
        assertThat(select.await(BRIEF, () -> "late")).isEqualTo("late");
        assertThat(left.stats().waitingConsumers() + right.stats().waitingConsumers())
                .isZero();
    }

    @Test
    void onceOneCaseCompletesNoOtherCan() {
        Co.run(() -> {
            Coroutine<String> selecting =
                    Co.go(() -> either().onPush(meeting, "x", () -> "pushed").await());
            untilParked(selecting);
            assertThat(meeting.pop()).isEqualTo("x");
            left.push("a");
            assertThat(selecting.result()).isEqualTo("pushed");
            assertThat(left.tryPop()).contains("a");
        });
    }

    @Test
    void aSelectMeetsAnotherButNeverItself() {
        Select<String> both =
                new Select<String>().onPush(meeting, "x", () -> "pushed").onPop(meeting, item -> "popped " + item);
        Co.run(() -> assertThat(both.await(BRIEF, () -> "alone")).isEqualTo("alone"));
        assertThat(Co.batch(both::await, both::await)).containsExactlyInAnyOrder("pushed", "popped x");
    }

    @Test
    void aClosedChannelDrainsAndThenThrowsOrCallsItsHandler() throws InterruptedException {
        left.push("a");
        left.close();
        assertThat(either().await()).isEqualTo("left a");
        assertThatThrownBy(either()::await).isInstanceOf(ChannelClosedException.class);
        assertThatThrownBy(new Select<String>().onPush(left, "b", () -> "pushed")::await)
                .hasMessageContaining("Cannot push");
        assertThat(new Select<String>()
                        .onPop(left, item -> item, () -> "closed")
                        .skipClosed()
                        .await())
                .isEqualTo("closed");
    }

    @Test
    void skipClosedGoesOnWaitingUntilEveryChannelIsClosed() {
        Select<String> select = either().skipClosed();
        Co.run(() -> {
            Coroutine<String> selecting = Co.go(() -> select.await());
            untilParked(selecting);
            right.close();
            assertThat(selecting.join(BRIEF)).isFalse();
            left.push("a");
            assertThat(selecting.result()).isEqualTo("left a");
            assertThat(select.await(BRIEF, () -> "late")).isEqualTo("late");
            left.close();
            assertThatThrownBy(select::await).hasMessageContaining("all 2 case(s)");
        });
    }

    @Test
    void cancellationCompletesNoCaseAndLeavesNoWaiter() {
        Co.run(() -> {
            Coroutine<String> selecting =
                    Co.go(() -> either().onPush(meeting, "x", () -> "pushed").await());
            untilParked(selecting);
            selecting.cancel();
            assertThatThrownBy(selecting::result).isInstanceOf(CancellationException.class);
        });
        assertThat(meeting.stats().waitingProducers() + left.stats().waitingConsumers())
                .isZero();
    }

    @Test
    void aHandlerMayUseTheChannelsAndItsCheckedFailureIsWrapped() throws InterruptedException {
        left.push("a");
        Select<String> select = new Select<String>().onPop(left, item -> {
            left.push(item + item);
            throw new IOException("handler");
        });
        assertThatThrownBy(select::await).isInstanceOf(CoroutineException.class).hasRootCauseMessage("handler");
        assertThat(left.tryPop()).contains("aa");
    }

    @Test
    void aSelectWithNoCasesIsRefused() {
        assertThatThrownBy(new Select<String>()::await).hasMessageContaining("no cases");
    }
}
