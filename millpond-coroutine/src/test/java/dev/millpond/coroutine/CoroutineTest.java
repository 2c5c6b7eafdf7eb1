package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static dev.millpond.coroutine.Conditions.untilCollected;
import static dev.millpond.coroutine.Conditions.untilParked;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class CoroutineTest {
    private final List<String> events = new CopyOnWriteArrayList<>();

    @Test
    void aHandleGivesTheResultTheIdAndTheParent() {
        Co.run(() -> {
            Coroutine<?> main = Co.current().orElseThrow();
            Coroutine<Long> child = Co.go(() -> Thread.currentThread().threadId());
            assertThat(child.result()).isEqualTo(child.id()).isGreaterThan(main.id());
            assertThat(child.isDone()).isTrue();
            assertThat(child.cancel()).isFalse();
            assertThat(child.parent()).containsSame(main);
            assertThat(child.parentId()).isEqualTo(main.id());
            assertThat(main.parent()).isEmpty();
            assertThat(main.parentId()).isEqualTo(-1);
            assertThatThrownBy(main::join).hasMessageContaining("cannot wait for itself");
        });
    }

    @Test
    void cancellingOneLeavesItsSiblingsAlone() {
        Co.run(() -> {
            Coroutine<?> child = Co.go(Conditions::forever);
            assertThat(child.join(BRIEF)).isFalse();
            assertThat(child.cancel()).isTrue();
            assertThat(child.cancel()).isFalse();
            assertThatThrownBy(child::result).isInstanceOf(CancellationException.class);
            assertThat(child.isCancelled()).isTrue();
            assertThat(Co.isCancelled()).isFalse();
        });
    }

    @Test
    void cancellingASocketReadIsNotAFailure() throws IOException {
        try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                var socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            Co.run(() -> {
                Coroutine<Integer> reader = Co.go(() -> socket.getInputStream().read());
                untilParked(reader);
                reader.cancel();
                assertThatThrownBy(reader::result).isInstanceOf(CancellationException.class);
            });
        }
    }

    @Test
    void aResourceThatFailsToCloseDuringCancellationIsAFailure() {
        var failure = new IOException("flush failed");
        AutoCloseable resource = () -> {
            throw failure;
        };
        assertThatThrownBy(() -> Co.scope()
                        .cancelOnExit()
                        .run(() -> Co.go(() -> {
                            try (resource) {
                                forever();
                            }
                        })))
                .cause()
                .isSameAs(failure);
    }

    @Test
    void cleanUpsRunLastFirstAndMayAddMore() {
        Co.run(() -> {
            Co.defer(() -> events.add("first"));
            Co.defer(() -> {
                events.add("second");
                Co.defer(() -> events.add("added"));
            });
            events.add("body");
        });
        assertThat(events).containsExactly("body", "second", "added", "first");
    }

    @Test
    void aFailedCleanUpStopsNoOtherAndIsNotLost() {
        var ofBody = new IllegalStateException("body");
        var ofCleanUp = new IOException("clean-up");
        Throwable thrown = catchThrowable(() -> Co.run(() -> {
            Co.defer(() -> events.add("ran"));
            Co.defer(() -> {
                throw ofCleanUp;
            });
            throw ofBody;
        }));
        assertThat(thrown).isSameAs(ofBody);
        assertThat(thrown.getSuppressed()).containsExactly(ofCleanUp);
        assertThat(events).containsExactly("ran");
    }

    @Test
    void cancellationNeverReachesACleanUp() {
        Co.run(() -> {
            Coroutine<?> before = Co.go(() -> {
                Co.defer(() -> Co.sleep(BRIEF));
                while (!Co.isCancelled()) {
                    Thread.onSpinWait();
                }
            });
            before.cancel();

            var release = new CountDownLatch(1);
            Coroutine<?> during = Co.go(() -> Co.defer(release::await));
            untilParked(during);
            assertThat(during.cancel()).isFalse();
            release.countDown();
        });
    }

    @Test
    void whatNeedsACoroutineSaysSoOutsideOne() {
        List<Task> calls = List.of(
                () -> Co.go(() -> {}),
                () -> Co.defer(() -> {}),
                Co::waitAll,
                () -> ContextKey.named("key").set(1));
        for (Task call : calls) {
            assertThatThrownBy(call::run)
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("inside Co.run");
        }
        assertThat(Co.current()).isEmpty();
    }

    @Test
    void onlyInheritedKeysReachChildrenAndChangesStayLocal() {
        ContextKey<String> user = ContextKey.named("user");
        ContextKey<String> trace = ContextKey.inherited("trace");
        Co.run(() -> {
            user.set("ada");
            trace.set("parent");
            Co.go(() -> {
                        assertThatThrownBy(user::get)
                                .isInstanceOf(NoSuchElementException.class)
                                .hasMessageContaining("\"user\"");
                        assertThat(trace.get()).isEqualTo("parent");
                        trace.set("child");
                    })
                    .join();
            assertThat(Co.batch(trace::get, trace::get)).containsExactly("parent", "parent");
            assertThat(user.get()).isEqualTo("ada");
            user.remove();
            assertThat(user.find()).isEmpty();
        });
        assertThat(trace.find()).isEmpty();
    }

    @Test
    void theContextOutlivesCleanUpsButNotTheCoroutine() {
        ContextKey<Object> key = ContextKey.named("key");
        Coroutine<WeakReference<Object>> handle = Co.run(() -> Co.go(() -> {
            key.set(new Object());
            Co.defer(() -> events.add("present: " + key.find().isPresent()));
            return new WeakReference<>(key.get());
        }));
        untilCollected(handle.outcome());
        assertThat(handle.isDone()).isTrue();
        assertThat(events).containsExactly("present: true");
    }
}
