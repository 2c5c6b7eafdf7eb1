package dev.millpond.coroutine;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Model checks of operations that wait. Lincheck runs each scenario under many schedules, switching threads at shared
 * reads and writes. A parked thread stays parked until it is woken, so a lost wake-up shows as a deadlock.
 */
class WaitingModelTest {
    private static final int SCHEDULES = Integer.getInteger("millpond.schedules", 150);
    private static final String CLOSED = "closed";
    private static final String CANCELLED = "cancelled";
    private static final String PUSHED = "pushed";

    /** Lincheck's clock stands still. With this timeout a wait joins its queue, and then finds its time is up. */
    private static final long EXPIRED = -1;

    /** Waits on a monitor, which Lincheck never leaves without a notification or an interrupt. */
    private static final class StrictParking extends Parking {
        private final List<Thread> permits = new ArrayList<>();

        @Override
        synchronized void park(Object blocker) {
            try {
                while (!permits.remove(Thread.currentThread())) {
                    wait();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }

        @Override
        synchronized void unpark(Thread thread) {
            if (!permits.contains(thread)) {
                permits.add(thread);
            }
            notifyAll();
        }
    }

    /** A thread that remembers how its operation ended. */
    private static final class Party {
        private final Thread thread; // Not a subclass, whose join() Lincheck would not see.
        private String outcome;

        Party(Callable<String> operation) {
            thread = new Thread(() -> outcome = outcomeOf(operation));
        }

        String outcome() {
            try {
                thread.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            return outcome;
        }
    }

    private static String outcomeOf(Callable<String> operation) {
        try {
            return operation.call();
        } catch (ChannelClosedException e) {
            return CLOSED;
        } catch (InterruptedException e) {
            return CANCELLED;
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    private static Party start(Callable<String> operation) {
        var party = new Party(operation);
        party.thread.start();
        return party;
    }

    private static Channel<String> channel(int capacity) {
        Channel<String> channel = Channel.buffered(capacity);
        channel.pacing.spinOnlyOnce();
        return channel;
    }

    private static Callable<String> push(Channel<String> channel, String item) {
        return () -> {
            channel.push(item);
            return PUSHED;
        };
    }

    private static Select<String> popEither(Channel<String> one, Channel<String> other) {
        return new Select<String>().onPop(one, item -> item).onPop(other, item -> item);
    }

    /** Plain code, because the model checker would also explore the insides of an assertion library. */
    private static void expect(String actual, String... allowed) {
        for (String each : allowed) {
            if (each.equals(actual)) {
                return;
            }
        }
        throw new AssertionError("Expected one of " + Arrays.toString(allowed) + ", but got " + actual);
    }

    private static String join(Object... outcomes) {
        var text = new StringBuilder();
        for (Object outcome : outcomes) {
            text.append(text.isEmpty() ? "" : " ").append(outcome);
        }
        return text.toString();
    }

    private static void check(Runnable scenario) {
        Parking real = Parking.current;
        try {
            Lincheck.runConcurrentTest(SCHEDULES, () -> {
                Parking.current = new StrictParking();
                scenario.run();
            });
        } finally {
            Parking.current = real;
        }
    }

    @Test
    void theChecksNoticeADroppedWakeUp() {
        assertThatThrownBy(() -> check(() -> {
                    Channel<String> channel = channel(0);
                    Party consumer = start(channel::pop);
                    channel.lock();
                    Object pushed = channel.attempt("a");
                    var _ = channel.release(); // The thread that a real push would wake.
                    if (pushed == null) {
                        channel.close();
                    }
                    consumer.outcome();
                }))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("hung");
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void twoProducersEachDeliverOnce(int capacity) {
        check(() -> {
            Channel<String> channel = channel(capacity);
            Party a = start(push(channel, "a"));
            Party b = start(push(channel, "b"));
            expect(
                    join(outcomeOf(channel::pop), outcomeOf(channel::pop), a.outcome(), b.outcome()),
                    "a b pushed pushed",
                    "b a pushed pushed");
        });
    }

    @Test
    void aTimedOutPopTakesTheItemOrLeavesIt() {
        check(() -> {
            Channel<String> channel = channel(1);
            Party producer = start(push(channel, "a"));
            Object popped = channel.transfer(null, EXPIRED);
            expect(join(popped, producer.outcome(), channel.tryPop().orElse("-")), "a pushed -", "null pushed a");
        });
    }

    @Test
    void aTimedOutPushDeliversOnlyIfItSaysSo() {
        check(() -> {
            Channel<String> channel = channel(0);
            Party consumer = start(() -> channel.tryPop().orElse("nothing"));
            boolean pushed = channel.transfer("a", EXPIRED) != null;
            expect(join(pushed, consumer.outcome()), "true a", "false nothing");
        });
    }

    @Test
    void aCancelledPushDeliversOnlyIfItSaysSo() {
        check(() -> {
            Channel<String> channel = channel(0);
            Party producer = start(push(channel, "a"));
            Party consumer = start(() -> channel.tryPop().orElse("nothing"));
            producer.thread.interrupt();
            expect(join(producer.outcome(), consumer.outcome()), "pushed a", "cancelled nothing");
        });
    }

    @Test
    void closingRacesAHandOffWithoutSplittingIt() {
        check(() -> {
            Channel<String> channel = channel(0);
            Party producer = start(push(channel, "a"));
            Party consumer = start(channel::pop);
            channel.close();
            expect(join(producer.outcome(), consumer.outcome()), "pushed a", "closed closed");
        });
    }

    @Test
    void aSelectTakesExactlyOneOfTwoItems() {
        check(() -> {
            Channel<String> left = channel(1);
            Channel<String> right = channel(1);
            Party a = start(push(left, "a"));
            Party b = start(push(right, "b"));
            expect(
                    join(
                            outcomeOf(popEither(left, right)::await),
                            a.outcome(),
                            b.outcome(),
                            left.tryPop().orElse("-"),
                            right.tryPop().orElse("-")),
                    "a pushed pushed - b",
                    "b pushed pushed a -");
        });
    }

    @Test
    void selectsThatListChannelsInOppositeOrdersAgreeOnOneHandOff() {
        check(() -> {
            Channel<String> left = channel(0);
            Channel<String> right = channel(0);
            Party other =
                    start(new Select<String>().onPush(left, "a", () -> PUSHED).onPop(right, item -> item)::await);
            String own = outcomeOf(
                    new Select<String>().onPush(right, "b", () -> PUSHED).onPop(left, item -> item)::await);
            expect(join(other.outcome(), own), "pushed a", "b pushed");
        });
    }

    @Test
    void aTimedOutSelectTakesTheItemOrLeavesItAndNoWaiter() {
        check(() -> {
            Channel<String> left = channel(0);
            Channel<String> right = channel(0);
            Selection<String> selection = popEither(left, right).selection();
            Party producer = start(() -> right.tryPush("a") ? PUSHED : "refused");
            Object popped = selection.complete(EXPIRED) == null ? "nothing" : selection.outcome();
            expect(
                    join(
                            popped,
                            producer.outcome(),
                            left.stats().waitingConsumers() + right.stats().waitingConsumers()),
                    "a pushed 0",
                    "nothing refused 0");
        });
    }
}
