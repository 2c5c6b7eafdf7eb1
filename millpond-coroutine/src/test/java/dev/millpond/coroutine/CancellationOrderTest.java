package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.forever;
import static dev.millpond.coroutine.Conditions.until;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A coroutine that waits for a sibling is cancelled with it, even if the sibling hears of that first. */
class CancellationOrderTest {
    enum Wait {
        GROUP,
        RESULT,
        POP,
        LOOP,
        SELECT,
        SELECT_SKIPPING_CLOSED,
        MAP,
        NESTED
    }

    @Test
    void aScopeThatIsOpenedAfterTheCancellationRunsToItsEnd() {
        var ran = new AtomicInteger();
        Task waits = () -> Co.run(() -> {
            new WaitGroup().await();
            ran.incrementAndGet();
        });
        Co.scope().cancelOnExit().run(() -> {
            Co.go(() -> {
                Co.defer(waits);
                try {
                    forever();
                } catch (InterruptedException swallowed) {
                    waits.run();
                }
            });
        });
        assertThat(ran).hasValue(2);
    }

    @ParameterizedTest
    @EnumSource
    void theWaitNeitherSucceedsNorFailsTheScope(Wait wait) {
        var wentOn = new AtomicBoolean();
        Co.scope().cancelOnExit().run(() -> {
            Channel<String> channel = Channel.buffered(1);
            var group = new WaitGroup();
            Coroutine<?> producer = group.go(() -> {
                try (channel) {
                    forever();
                }
            });
            Coroutine<?> between = Co.go(Conditions::forever);
            Coroutine<?> waiter = Co.go(() -> {
                switch (wait) {
                    case GROUP -> group.await();
                    case RESULT -> producer.result();
                    case POP -> channel.pop();
                    case LOOP -> channel.forEach(_ -> {});
                    case SELECT ->
                        new Select<String>()
                                .onPop(channel, item -> item, () -> "closed")
                                .await();
                    case SELECT_SKIPPING_CLOSED ->
                        new Select<String>()
                                .onPop(channel, item -> item)
                                .skipClosed()
                                .await();
                    case MAP -> Co.map(channel, item -> item);
                    case NESTED ->
                        Co.run(() -> {
                            channel.forEach(_ -> {});
                            wentOn.set(true);
                        });
                }
                wentOn.set(true);
            });
            untilParked(waiter);
            var holding = new CountDownLatch(1);
            // Cancelling takes a coroutine's monitor, so the scope stops between the producer and the waiter.
            Thread.ofPlatform().start(() -> {
                synchronized (between) {
                    holding.countDown();
                    until(waiter::isDone);
                }
            });
            holding.await();
        });
        assertThat(wentOn).isFalse();
    }
}
