package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.coroutine.Co;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class OrderTest extends Fixture {
    private static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }

    @ParameterizedTest
    @MethodSource("allModes")
    void connectComesFirstCloseLastAndRepliesInRequestOrder(Dispatch mode) throws Exception {
        int count = 600;
        var handledAtClose = new CopyOnWriteArrayList<Integer>();
        Server server = start(echo(mode)
                .onConnect(connection -> {
                    Thread.sleep(2);
                    connection.attach(new AtomicInteger());
                    connection.sendFrame("hello");
                })
                .onReceive((connection, message) -> {
                    connection.send(message);
                    if (Arrays.hashCode(message) % 61 == 0) {
                        Thread.sleep(1);
                    }
                    connection.send("\n");
                    ((AtomicInteger) connection.attachment()).incrementAndGet();
                })
                .onClose(connection -> handledAtClose.add(((AtomicInteger) connection.attachment()).get())));
        Co.map(numbers(5), _ -> {
            Peer peer = connect(server);
            peer.write(String.join("\n", numbers(count)) + "\n");
            peer.socket.shutdownOutput();
            assertThat(peer.read()).isEqualTo("hello");
            return assertThat(peer.readToEnd()).isEqualTo(numbers(count));
        });
        eventually(() -> server.stats().connections() == 0);
        assertThat(handledAtClose).hasSize(5).containsOnly(count);
        assertThat(server.stats().handlerFailures()).isZero();
    }

    @ParameterizedTest
    @MethodSource("spreadingModes")
    void handlersOverlapYetTheirCoroutinesRepliesKeepTheOrder(Dispatch mode) throws Exception {
        var laterOnesDone = new CountDownLatch(2);
        Peer peer = connect(start(echo(mode).onReceive((connection, message) -> {
            if (text(message).equals("0")) {
                connection.sendFrame("working");
                laterOnesDone.await();
            }
            Co.batch(() -> connection.sendFrame(message));
            laterOnesDone.countDown();
        })));
        assertThat(peer.ask("0")).isEqualTo("working");
        peer.write("1\n2\n");
        assertThat(peer.read(3)).containsExactly("0", "1", "2");
    }

    @ParameterizedTest
    @MethodSource("allModes")
    void aFailedHandlerIsLoggedAndClosesOnlyItsConnectionAfterEarlierReplies(Dispatch mode) throws Exception {
        var closed = new AtomicInteger();
        Server server = start(echo(mode)
                .onReceive((connection, message) -> {
                    switch (text(message)) {
                        case "0" -> Thread.sleep(10);
                        case "1" -> throw new AssertionError("boom");
                        default -> {}
                    }
                    connection.sendFrame(message);
                })
                .onClose(_ -> closed.incrementAndGet()));
        Peer bystander = connect(server);
        Peer victim = connect(server);
        victim.write("0\n1\n2\n3\n");
        assertThat(victim.readToEnd()).containsExactly("0");
        eventually(() -> closed.get() == 1);
        bystander.write("2\n3\n4\n5\n");
        assertThat(bystander.read(4)).containsExactly("2", "3", "4", "5");
        assertThat(log).anySatisfy(entry -> {
            assertThat(entry.getMessage()).startsWith("onReceive failed for connection");
            assertThat(entry.getThrown()).hasMessage("boom");
        });
        assertThat(server.stats().handlerFailures()).isOne();
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void aFailedOnConnectLetsNoMessageThrough(Dispatch mode) throws Exception {
        var events = new CopyOnWriteArrayList<String>();
        Server server = start(echo(mode)
                .onConnect(_ -> {
                    throw new IOException("not welcome");
                })
                .onReceive((_, _) -> events.add("message"))
                .onClose(_ -> events.add("close")));
        try (Peer peer = connect(server)) {
            assertThat(peer.ask("hi")).isNull();
        }
        eventually(() -> server.stats().connections() == 0);
        assertThat(events).containsExactly("close");
    }

    @ParameterizedTest
    @MethodSource("mainModes")
    void aLateReplyNeverReachesAnotherClient(Dispatch mode) throws Exception {
        var first = new CompletableFuture<Connection>();
        Server server = start(echo(mode).onReceive((connection, message) -> {
            first.complete(connection);
            connection.sendFrame(message);
        }));
        try (Peer early = connect(server)) {
            assertThat(early.ask("a")).isEqualTo("a");
            assertThat(first.get().sendFrame("pushed")).isTrue();
            assertThat(early.read()).isEqualTo("pushed");
        }
        eventually(() -> server.stats().connections() == 0);
        Peer next = connect(server);
        assertThat(next.ask("b")).isEqualTo("b");
        assertThat(first.get().sendFrame("secret")).isFalse();
        assertThat(first.get().isOpen()).isFalse();
        first.get().abort();
        assertThat(next.ask("c")).isEqualTo("c");
    }

    @ParameterizedTest
    @MethodSource("workerModes")
    void messagesThatArrivedBeforeAResetAreStillHandledBeforeOnClose(Dispatch mode) throws Exception {
        var gate = new CountDownLatch(1);
        var connected = new CompletableFuture<Connection>();
        var events = new CopyOnWriteArrayList<String>();
        Server server = start(echo(mode)
                .onConnect(connected::complete)
                .onReceive((connection, _) -> {
                    gate.await();
                    events.add("message of the same connection: "
                            + Set.of(connected.get()).contains(connection));
                })
                .onClose(_ -> events.add("close")));
        try (Peer peer = connect(server)) {
            peer.write("1\n".repeat(200));
            eventually(() -> server.stats().messages() == 200);
            peer.socket.setSoLinger(true, 0);
        }
        eventually(() -> !connected.get().isOpen());
        gate.countDown();
        eventually(() -> server.stats().connections() == 0);
        assertThat(events).hasSize(201).endsWith("close");
        assertThat(events.subList(0, 200)).containsOnly("message of the same connection: true");
    }

    @Test
    void oneHandlersInterruptDoesNotReachTheNext() throws Exception {
        Peer peer = connect(start(echo().onReceive((connection, _) -> {
            connection.sendFrame("" + Thread.currentThread().isInterrupted());
            Thread.currentThread().interrupt();
        })));
        peer.write("\n\n\n");
        assertThat(peer.read(3)).containsOnly("false");
    }
}
