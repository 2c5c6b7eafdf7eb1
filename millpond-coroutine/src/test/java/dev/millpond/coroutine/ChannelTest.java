package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.until;
import static dev.millpond.coroutine.Conditions.untilCollected;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ChannelTest {
    @Test
    void aBufferedChannelHoldsExactlyItsCapacity() throws InterruptedException {
        Channel<Integer> channel = Channel.buffered(2);
        assertThat(channel.isEmpty()).isTrue();
        channel.push(1);
        assertThat(channel.tryPush(2)).isTrue();
        assertThat(channel.isFull()).isTrue();
        assertThat(channel.tryPush(3)).isFalse();
        assertThat(channel.push(3, BRIEF)).isFalse();
        assertThat(channel.pop()).isEqualTo(1);
        assertThat(channel.stats()).isEqualTo(new Channel.Stats(1, 2, 0, 0, 2, 1, false));
    }

    @Test
    void aRendezvousPushWaitsForItsPop() {
        Channel<Integer> channel = Channel.rendezvous();
        assertThat(channel.tryPush(1)).isFalse();
        Co.run(() -> {
            untilParked(Co.go(() -> channel.push(2)));
            assertThat(channel.stats()).isEqualTo(new Channel.Stats(0, 0, 1, 0, 0, 0, false));
            assertThat(channel.tryPop()).contains(2);
        });
    }

    @Test
    void anUnboundedChannelKeepsOrderAsItGrowsAndShrinks() {
        Channel<Integer> channel = Channel.unbounded();
        var model = new ArrayDeque<Integer>();
        var random = new Random(1);
        for (int i = 0; i < 400_000; i++) {
            boolean growing = i / 50_000 % 2 == 0;
            if (random.nextInt(10) < (growing ? 8 : 1)) {
                assertThat(channel.tryPush(i)).isTrue();
                model.add(i);
            } else {
                assertThat(channel.tryPop().orElse(null)).isEqualTo(model.poll());
            }
        }
        assertThat(channel.length()).isEqualTo(model.size());
    }

    @Test
    void closingDrainsBufferedItemsAndThenDiffersFromATimeoutAndACancellation() throws InterruptedException {
        Channel<String> channel = Channel.buffered(4);
        assertThat(channel.pop(BRIEF)).isEmpty();
        Thread.currentThread().interrupt();
        assertThatThrownBy(channel::pop).isInstanceOf(InterruptedException.class);

        channel.push("a");
        channel.push("b");
        channel.close();
        channel.close();
        assertThat(channel.isClosed()).isTrue();
        assertThatThrownBy(() -> channel.push("c")).isInstanceOf(ChannelClosedException.class);
        assertThatThrownBy(() -> channel.tryPush("c")).isInstanceOf(ChannelClosedException.class);
        assertThat(channel.pop()).isEqualTo("a");
        assertThat(channel.pop(BRIEF)).contains("b");
        for (Task pop : List.<Task>of(channel::pop, channel::tryPop, () -> channel.pop(BRIEF))) {
            assertThatThrownBy(pop::run)
                    .isInstanceOf(ChannelClosedException.class)
                    .hasMessageContaining("closed and drained");
        }
    }

    @Test
    void closingRefusesEveryWaiterAndDeliversNoWaitingItem() {
        Channel<Integer> full = Channel.buffered(1);
        Channel<Integer> empty = Channel.buffered(1);
        Co.run(() -> {
            full.push(0);
            for (int i = 0; i < 3; i++) {
                Co.go(() -> assertThatThrownBy(() -> full.push(1)).isInstanceOf(ChannelClosedException.class));
                Co.go(() -> assertThatThrownBy(empty::pop).isInstanceOf(ChannelClosedException.class));
            }
            until(() -> full.stats().waitingProducers() + empty.stats().waitingConsumers() == 6);
            full.close();
            empty.close();
        });
        var left = new ArrayList<Integer>();
        full.forEach(left::add);
        assertThat(left).containsExactly(0);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void producersAreServedInOrderAndNewcomersDoNotOvertake(int capacity) {
        Channel<Integer> channel = Channel.buffered(capacity);
        Co.run(() -> {
            for (int i = 0; i < 30; i++) {
                int item = i;
                Co.go(() -> channel.push(item));
                until(() -> channel.length() + channel.stats().waitingProducers() == item + 1);
            }
            for (int i = 0; i < 29; i++) {
                assertThat(channel.pop()).isEqualTo(i);
                assertThat(channel.tryPush(-1)).isFalse();
            }
            assertThat(channel.pop()).isEqualTo(29);
        });
    }

    @Test
    void consumersOfBothKindsAreServedInOrderAndACancelledOneIsPassedOver() throws Exception {
        Channel<Integer> channel = Channel.buffered(4);
        var pops = new ArrayList<FutureTask<Integer>>();
        for (int i = 0; i < 20; i++) {
            pops.add(new FutureTask<>(channel::pop));
            (i % 3 == 0 ? Thread.ofPlatform() : Thread.ofVirtual()).start(pops.getLast());
            until(() -> channel.stats().waitingConsumers() == pops.size());
        }
        pops.remove(7).cancel(true);
        until(() -> channel.stats().waitingConsumers() == pops.size());
        for (int i = 0; i < pops.size(); i++) {
            channel.push(i);
            assertThat(channel.tryPop()).isEmpty();
        }
        for (int i = 0; i < pops.size(); i++) {
            assertThat(pops.get(i).get()).isEqualTo(i);
        }
    }

    @Test
    void cancellingStopsAnIterationAndAProducerThatNeverWaits() {
        Co.run(() -> {
            Coroutine<?> consumer = Co.go(() -> Channel.rendezvous().forEach(_ -> {}));
            untilParked(consumer);
            consumer.cancel();
            assertThatThrownBy(consumer::result).isInstanceOf(CancellationException.class);

            Channel<Integer> unbounded = Channel.unbounded();
            Co.current().orElseThrow().cancel();
            assertThatThrownBy(() -> unbounded.push(1)).isInstanceOf(InterruptedException.class);
            assertThat(unbounded.isEmpty()).isTrue();
        });
    }

    @Test
    void aPoppedItemIsNotKept() throws InterruptedException {
        Channel<Object> channel = Channel.buffered(4);
        channel.push(new Object());
        untilCollected(new WeakReference<>(channel.pop()));
        assertThat(channel.isEmpty()).isTrue();
    }

    @Test
    void badArgumentsAreNamed() {
        assertThatThrownBy(() -> Channel.buffered(-1)).hasMessageContaining("but is -1");
        assertThatThrownBy(() -> Channel.unbounded().push(null)).hasMessageContaining("cannot carry null");
    }
}
