package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.AMPLE;
import static dev.millpond.coroutine.Conditions.until;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Real threads, real timers and real interrupts, which the model checks do not have. */
class ChannelStressTest {
    private static final int THREADS_PER_SIDE = 4;
    private static final int ATTEMPTS = 4_000;

    @ParameterizedTest
    @CsvSource({"0, false", "1, false", "16, false", "0, true", "16, true"})
    void noItemIsLostOrDoubledWhenTimeoutsAndInterruptsRaceHandOffs(int capacity, boolean platform) throws Exception {
        List<Channel<Integer>> channels = List.of(Channel.buffered(capacity), Channel.buffered(capacity));
        var accepted = new AtomicIntegerArray(THREADS_PER_SIDE * ATTEMPTS);
        var delivered = new AtomicIntegerArray(accepted.length());
        var producing = new AtomicInteger(THREADS_PER_SIDE);
        var jobs = new ArrayList<FutureTask<Void>>();
        for (int i = 0; i < THREADS_PER_SIDE; i++) {
            int first = i * ATTEMPTS;
            jobs.add(new FutureTask<>(() -> {
                var random = new Random(first);
                try {
                    for (int item = first; item < first + ATTEMPTS; item++) {
                        accepted.set(item, push(channels, item, random) ? 1 : 0);
                    }
                } finally {
                    if (producing.decrementAndGet() == 0) {
                        channels.forEach(Channel::close);
                    }
                }
                return null;
            }));
            jobs.add(new FutureTask<>(() -> {
                var random = new Random(-first - 1);
                while (!channels.stream().allMatch(channel -> channel.isClosed() && channel.isEmpty())) {
                    pop(channels, random).ifPresent(delivered::incrementAndGet);
                }
                return null;
            }));
        }
        Thread.Builder builder = platform ? Thread.ofPlatform() : Thread.ofVirtual();
        List<Thread> threads = jobs.stream().map(builder::start).toList();
        var random = new Random(capacity);
        for (Thread thread : threads) {
            while (!thread.join(Duration.ofNanos(100_000))) {
                threads.get(random.nextInt(threads.size())).interrupt();
            }
        }
        for (FutureTask<Void> job : jobs) {
            job.get();
        }

        assertThat(IntStream.range(0, accepted.length()).filter(item -> accepted.get(item) != delivered.get(item)))
                .as("items lost or doubled")
                .isEmpty();
        int total = IntStream.range(0, accepted.length()).map(accepted::get).sum();
        assertThat(total).isBetween(1, accepted.length() - 1);
        assertThat(channels.get(0).stats().popped() + channels.get(1).stats().popped())
                .isEqualTo(total);
        assertThat(channels)
                .allMatch(channel ->
                        channel.stats().waitingConsumers() + channel.stats().waitingProducers() == 0);
    }

    private static boolean push(List<Channel<Integer>> channels, int item, Random random) {
        Duration timeout = Duration.ofNanos(random.nextInt(50_000));
        int which = random.nextInt(2);
        try {
            return random.nextInt(3) > 0
                    ? channels.get(which).push(item, timeout)
                    : new Select<Boolean>()
                            .onPush(channels.get(which), item, () -> true)
                            .onPush(channels.get(1 - which), item, () -> true)
                            .await(timeout, () -> false);
        } catch (InterruptedException e) {
            return false;
        }
    }

    private static Optional<Integer> pop(List<Channel<Integer>> channels, Random random) {
        Duration timeout = Duration.ofNanos(random.nextInt(50_000));
        int which = random.nextInt(2);
        try {
            return random.nextInt(3) > 0
                    ? channels.get(which).pop(timeout)
                    : new Select<Optional<Integer>>()
                            .onPop(channels.get(which), Optional::of)
                            .onPop(channels.get(1 - which), Optional::of)
                            .await(timeout, Optional::empty);
        } catch (InterruptedException | ChannelClosedException e) {
            return Optional.empty();
        }
    }

    @ParameterizedTest
    @CsvSource({"0, 1", "0, 100", "16, 4", "16, 100", "1024, 100"})
    void untimedWaitersAllWakeAndEachProducersItemsStayInOrder(int capacity, int perSide) {
        record Item(int producer, int number) {}
        int each = 200_000 / perSide;
        Channel<Item> channel = Channel.buffered(capacity);
        List<Integer> sides = IntStream.range(0, perSide).boxed().toList();
        var sum = new AtomicLong();
        Co.run(() -> {
            for (int side : sides) {
                Co.go(() -> {
                    for (int number = 1; number <= each; number++) {
                        channel.push(new Item(side, number));
                    }
                });
                Co.go(() -> {
                    int[] last = new int[perSide];
                    for (int i = 0; i < each; i++) {
                        Item item = channel.pop();
                        assertThat(item.number()).isGreaterThan(last[item.producer()]);
                        last[item.producer()] = item.number();
                        sum.addAndGet(item.number());
                    }
                });
            }
        });
        assertThat(sum).hasValue((long) perSide * each * (each + 1) / 2);
    }

    @ParameterizedTest
    @CsvSource({"0, 1, 1", "0, 1, 50", "16, 1, 50", "0, 32, 1"})
    void endlessHandOffsStarveNeitherATimerNorEachOther(int capacity, int channels, int perSide) {
        var turns = new AtomicIntegerArray(channels * perSide);
        Co.scope().cancelOnExit().timeout(AMPLE).run(() -> {
            for (int i = 0; i < channels; i++) {
                Channel<Integer> channel = Channel.buffered(capacity);
                for (int j = 0; j < perSide; j++) {
                    int consumer = i * perSide + j;
                    Co.go(() -> {
                        while (true) {
                            channel.push(1);
                        }
                    });
                    Co.go(() -> channel.forEach(_ -> turns.incrementAndGet(consumer)));
                }
            }
            for (int tick = 0; tick < 20; tick++) {
                Co.sleep(Duration.ofMillis(1));
            }
            until(() -> IntStream.range(0, turns.length()).allMatch(consumer -> turns.get(consumer) > 3));
        });
    }
}
