package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.until;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

/** The test's thread stands in for one that was suspended while it held a channel's lock. */
class ChannelLockTest {
    @Test
    void anInterruptedContenderGivesUpItsCarrierAndKeepsItsStatus() throws Exception {
        Channel<Integer> channel = Channel.buffered(1);
        var contender = new FutureTask<>(() -> {
            Thread.currentThread().interrupt();
            return channel.tryPush(1) && Thread.interrupted();
        });
        channel.lock();
        try {
            startUntilAsleep(contender);
        } finally {
            channel.unlock();
        }
        assertThat(contender.get()).isTrue();
    }

    @Test
    void aSelectThatSleepsForOneLockHoldsNoOther() throws Exception {
        Channel<Integer> free = Channel.buffered(1);
        Channel<Integer> held = Channel.buffered(1);
        var select = new FutureTask<>(() -> new Select<Integer>()
                .onPop(free, item -> item)
                .onPop(held, item -> item)
                .await());
        var push = new FutureTask<>(() -> free.tryPush(7));
        held.lock();
        try {
            startUntilAsleep(select);
            Thread.startVirtualThread(push);
            until(push::isDone);
        } finally {
            held.unlock();
        }
        assertThat(select.get()).isEqualTo(7);
    }

    private static void startUntilAsleep(Runnable task) {
        Thread thread = Thread.startVirtualThread(task);
        until(() -> thread.getState() == Thread.State.TIMED_WAITING);
    }
}
