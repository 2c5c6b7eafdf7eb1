package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.forever;
import static dev.millpond.coroutine.Conditions.until;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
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

    private final List<Throwable> failures = new CopyOnWriteArrayList<>();
    private final Supervisor supervisor = new Supervisor(failures::add);

    @AfterEach
    void nothingFailedOnAnotherThread() {
        assertThat(failures).isEmpty();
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
            // Cancelling takes a coroutine's monitor, so the scope stops between the producer and the waiter.
            hold(between, waiter::isDone);
        });
        assertThat(wentOn).isFalse();
    }

    @Test
    void waitAllDoesNotTakeCancelledSiblingsForFinished() {
        var wentOn = new AtomicBoolean();
        Thread owner = Thread.currentThread();
        assertThatThrownBy(() -> Co.run(() -> {
                    Coroutine<?> first = Co.go(Conditions::forever);
                    Coroutine<?> between = Co.go(() -> first.join());
                    Coroutine<?> waiter = Co.go(() -> {
                        Co.waitAll();
                        wentOn.set(true);
                    });
                    untilParked(waiter);
                    hold(between, waiter::isDone);
                    owner.interrupt();
                }))
                .isInstanceOf(CancellationException.class);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(wentOn).isFalse();
    }

    @Test
    void aSupervisorCancelsACallBeforeWhatItStarted() throws Exception {
        var wentOn = new AtomicBoolean();
        var started = new CompletableFuture<Coroutine<?>>();
        Thread host = Thread.ofPlatform().start(calling(() -> {
            Coroutine<?> child = Co.go(Conditions::forever);
            started.complete(child);
            child.join(); // Unlike the waits below, it relies on the order alone.
            wentOn.set(true);
        }));
        Coroutine<?> child = started.get();
        Thread canceller = Thread.ofPlatform().unstarted(supervisor::cancel);
        // The call hears of it only once a child that heard first has had its effect.
        hold(
                child.parent().orElseThrow(),
                () -> canceller.getState() == Thread.State.BLOCKED && (!child.isCancelled() || wentOn.get()));
        until(() -> host.getState() == Thread.State.WAITING);
        canceller.start();
        host.join();
        child.join();
        assertThat(wentOn).isFalse();
    }

    @ParameterizedTest
    @EnumSource(names = {"GROUP", "LOOP", "NESTED"})
    void whatOneCallStartedIsCancelledWithAnotherCallThatItWaitsFor(Wait wait) throws Exception {
        var work = new Work();
        var started = new CompletableFuture<Coroutine<?>>();
        Thread.ofPlatform()
                .start(calling(() -> started.complete(Co.go(() -> work.await(wait)))))
                .join();
        Coroutine<?> waiter = started.get();
        Thread producer = Thread.ofPlatform().start(calling(work::produce));
        work.producing.await();
        hold(waiter.scope, waiter::isDone);
        supervisor.cancel();
        producer.join();
        waiter.join();
        assertThat(work.wentOn).isFalse();
    }

    @ParameterizedTest
    @EnumSource(names = {"GROUP", "RESULT", "LOOP", "NESTED"})
    void aCallIsCancelledWithAnotherThatItWaitsFor(Wait wait) throws Exception {
        var work = new Work();
        Thread canceller = Thread.currentThread();
        // Hosts are cancelled in no set order, so whichever is first ends the other's wait.
        Runnable life = calling(() -> work.await(wait));
        class HoldsUpItsCanceller extends Thread {
            HoldsUpItsCanceller() {
                super(life);
            }

            @Override
            public void interrupt() {
                super.interrupt();
                if (Thread.currentThread().equals(canceller)) {
                    until(() -> work.waitsEnded.get() == 2);
                }
            }
        }
        List<Thread> hosts = List.of(new HoldsUpItsCanceller(), new HoldsUpItsCanceller());
        hosts.forEach(Thread::start);
        until(() -> work.waitsBegun.get() == 2);
        supervisor.cancel();
        for (Thread host : hosts) {
            host.join();
        }
        assertThat(work.wentOn).isFalse();
    }

    @ParameterizedTest
    @EnumSource(names = {"GROUP", "LOOP", "NESTED"})
    void aCallThatBeginsAfterTheCancellationRunsToItsEnd(Wait wait) {
        var work = new Work();
        work.end();
        supervisor.cancel();
        calling(() -> work.await(wait)).run();
        assertThat(work.wentOn).isTrue();
    }

    /** The life of a host that makes one call. */
    private Runnable calling(Task task) {
        return () -> supervisor.host(() -> {
            if (supervisor.call(task) instanceof Throwable failure) {
                failures.add(failure);
            }
        });
    }

    /** Returns once another thread has the monitor, which it keeps until the condition holds. */
    private void hold(Object monitor, Callable<Boolean> condition) throws InterruptedException {
        var holding = new CountDownLatch(1);
        Thread.ofPlatform().start(() -> {
            synchronized (monitor) {
                holding.countDown();
                try {
                    until(condition);
                } catch (RuntimeException neverHeld) {
                    failures.add(neverHeld);
                }
            }
        });
        holding.await();
    }

    /** Ends when its producer or any of its waiters does, and in the same way whether or not they were cancelled. */
    private static final class Work {
        final CountDownLatch producing = new CountDownLatch(1);
        final AtomicInteger waitsBegun = new AtomicInteger();
        final AtomicInteger waitsEnded = new AtomicInteger();
        final AtomicBoolean wentOn = new AtomicBoolean();

        private final Channel<String> channel = Channel.buffered(1);
        private final WaitGroup group = new WaitGroup(1);

        void produce() throws InterruptedException {
            producing.countDown();
            try {
                forever();
            } finally {
                end();
            }
        }

        synchronized void end() {
            channel.close();
            group.add(-group.count());
        }

        void await(Wait wait) throws InterruptedException {
            if (wait == Wait.NESTED) {
                Co.run(() -> await(Wait.LOOP));
                return;
            }
            waitsBegun.incrementAndGet();
            try {
                if (wait == Wait.GROUP) {
                    group.await();
                } else if (wait == Wait.RESULT) {
                    Co.go(() -> channel.forEach(_ -> {})).result();
                } else {
                    channel.forEach(_ -> {});
                }
                wentOn.set(true);
            } finally {
                end();
                waitsEnded.incrementAndGet();
            }
        }
    }
}
