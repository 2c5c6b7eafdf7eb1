package dev.millpond.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.internal.Background;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.exceptions.JedisException;

/** Throws an error at each step of a lane.  */
class CallQueueTest {
    enum Step {
        START,
        AFTER_START,
        KEEP_TIME,
        CONNECT,
        EXCHANGE,
        CLOSE
    }

    private final Semaphore permits = new Semaphore(1);
    private final AtomicInteger links = new AtomicInteger();
    private Step failing;
    private int sent;

    private void reach(Step step) {
        if (step == failing) {
            failing = null;
            throw new OutOfMemoryError("injected");
        }
    }

    private class Server implements CallQueue.Destination, CallQueue.Link {
        @Override
        public CallQueue.Link connect(Duration patience) {
            reach(Step.CONNECT);
            links.incrementAndGet();
            return this;
        }

        @Override
        public long nanosLeft(Call call, long now) {
            reach(Step.KEEP_TIME);
            return 1;
        }

        @Override
        public JedisException expiry(JedisException failure) {
            throw new AssertionError("Nothing expires");
        }

        @Override
        public void dropped() {}

        @Override
        public void exchange(Call batch) {
            reach(Step.EXCHANGE);
            for (Call call = batch; call != null; call = call.next) {
                sent++;
                call.complete("reply");
            }
        }

        @Override
        public long progress() {
            return 0;
        }

        @Override
        public void close() {
            links.decrementAndGet();
            reach(Step.CLOSE);
        }
    }

    @Test
    void theWatchdogMakesUpForALaneThatNeverRunsAgain() {
        var never = new Semaphore(0);
        var lost = new Server() {
            @Override
            public void exchange(Call batch) {
                never.acquireUninterruptibly();
            }
        };
        try (var background = new Background("test")) {
            var virtual = new CallQueue(lost, background::executeVirtual, permits);
            var platform = new CallQueue(new Server(), background, new Semaphore(1));
            var watchdog = new Watchdog(background, Duration.ofMillis(1), List.of(virtual), platform, platform);
            virtual.callers.set(2);
            watchdog.watch();
            var sent = new Call(new CommandArguments(Command.INCR), false);
            virtual.add(sent);
            Fixtures.await().until(never::hasQueuedThreads);
            var queued = new Call(new CommandArguments(Command.INCR), false);
            virtual.add(queued);
            assertThat(sent.await(1)).isInstanceOf(OutcomeUnknownException.class);
            assertThat(queued.await(1)).isEqualTo("reply");
            assertThat(watchdog.carriersAreStalled()).isTrue();
        } finally {
            never.release(2);
        }
    }

    @ParameterizedTest
    @EnumSource
    void afterAnErrorTheCallEndsAndTheNextIsServed(Step step) {
        var queue = new CallQueue(
                new Server(),
                lane -> {
                    reach(Step.START);
                    lane.run();
                    reach(Step.AFTER_START);
                },
                permits);
        failing = step;
        var first = new Call(new CommandArguments(Command.INCR), false);
        queue.add(first);
        queue.supervise();
        assertThat(failing).isNull();
        if (step == Step.EXCHANGE) {
            assertThat((Throwable) first.outcome()).hasRootCauseInstanceOf(OutOfMemoryError.class);
        } else {
            assertThat(first.outcome()).isEqualTo("reply");
        }

        var second = new Call(new CommandArguments(Command.INCR), false);
        queue.add(second);
        assertThat(second.outcome()).isEqualTo("reply");
        assertThat(sent).isEqualTo(step == Step.EXCHANGE ? 1 : 2);
        assertThat(permits.availablePermits()).isEqualTo(1);
        assertThat(links).hasValue(0);
    }
}
