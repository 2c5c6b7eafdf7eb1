package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.coroutine.Co;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ShutdownTest extends Fixture {
    private static final Duration ENDLESS = Duration.ofDays(1);

    /** Fits the server's socket buffer, but not that of {@link #awaitUnreadReply}'s client. */
    private static final String REPLY = "x".repeat(30_000);

    private static Future<?> closeInBackground(Server server, Duration grace) {
        return inBackground(Executors.callable(() -> server.close(grace)));
    }

    /** Returns once the server has written all of {@link #REPLY}, most of which then waits in its kernel. */
    private Peer awaitUnreadReply(Server server) throws IOException {
        var socket = new Socket();
        socket.setReceiveBufferSize(1024);
        socket.connect(server.addresses().getFirst());
        Peer peer = closing(new Peer(socket));
        peer.write(REPLY + "\n");
        eventually(() -> server.stats().bytesSent() > REPLY.length());
        return peer;
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @MethodSource("workerModes")
    void closingFinishesWhatWasReceived(Dispatch mode) throws Exception {
        var gate = new CountDownLatch(1);
        var closed = new AtomicInteger();
        var threads = new CopyOnWriteArrayList<Thread>();
        Server server = start(echo(mode)
                .onReceive((connection, message) -> {
                    threads.add(Thread.currentThread());
                    gate.await();
                    connection.sendFrame(message);
                })
                .onClose(_ -> closed.incrementAndGet()));
        Peer idle = connect(server);
        Peer busy = connect(server);
        busy.write("1\n2\n3\n");
        eventually(() -> server.stats().messages() == 3 && server.connections().size() == 2);
        Future<?> closing = closeInBackground(server, PATIENCE);
        assertThat(idle.read()).isNull();
        assertThat(closing).isNotDone();
        gate.countDown();
        assertThat(busy.readToEnd()).containsExactly("1", "2", "3");
        closing.get();
        assertThat(closed).hasValue(2);
        eventually(() -> threads.stream().noneMatch(Thread::isAlive));
    }

    @Test
    @Execution(CONCURRENT)
    void afterTheGracePeriodHandlersAreInterrupted() throws Exception {
        var events = new CopyOnWriteArrayList<String>();
        Server server = start(echo().onReceive((_, _) -> {
                    events.add("started");
                    events.add(catchThrowable(() -> new CountDownLatch(1).await())
                            .getClass()
                            .getSimpleName());
                })
                .onClose(_ -> events.add("close")));
        Peer peer = connect(server);
        peer.write("1\n2\n");
        eventually(() -> !events.isEmpty());
        server.close(Duration.ofMillis(20));
        assertThat(events).containsExactly("started", "InterruptedException", "close");
        assertThatThrownBy(peer::read).isInstanceOf(SocketException.class);
        start(echo().bind(server.port())); // The port is free again.
    }

    @ParameterizedTest
    @Execution(CONCURRENT)
    @MethodSource("mainModes")
    void aHandlerCanCloseItsOwnServer(Dispatch mode) throws Exception {
        var server = new CompletableFuture<Server>();
        server.complete(start(echo(mode).onReceive((connection, _) -> {
            server.get().close();
            connection.sendFrame("bye");
        })));
        Peer peer = connect(server.get());
        peer.write("quit\n");
        assertThat(peer.readToEnd()).containsExactly("bye");
    }

    @Test
    @Execution(CONCURRENT)
    void aCoroutineThatAHandlerAwaitsCanCloseTheServer() throws Exception {
        var server = new CompletableFuture<Server>();
        server.complete(start(echo().onReceive((connection, _) -> {
            Co.run(() -> Co.run(() -> Co.go(() -> server.get().close(PATIENCE.dividedBy(2)))));
            connection.sendFrame("bye");
        })));
        Peer peer = connect(server.get());
        peer.write("quit\n");
        assertThat(peer.readToEnd()).containsExactly("bye");
    }

    @Test
    @Execution(CONCURRENT)
    void anyOtherCoroutineWaitsForTheClose() throws Exception {
        Server server = start(echo());
        assertThat(connect(server).ask("a")).isEqualTo("a");
        Co.run(() -> server.close());
        assertThat(server.stats().connections()).isZero();
    }

    /** Serves until SIGTERM, and then fails in onStop, once java.util.logging has removed its handlers. */
    public static void main(String[] args) {
        Logger root = Logger.getLogger("");
        plain().closeOnSigterm()
                .onStop(_ -> {
                    while (root.getHandlers().length > 0) {
                        Thread.sleep(1);
                    }
                    throw new IOException("the disk is full");
                })
                .start();
        System.out.println(root.getHandlers().length + " handler");
    }

    @Test
    @Execution(CONCURRENT)
    void aFailureAfterSigtermIsStillLogged() throws Exception {
        Process server = java(ShutdownTest.class).start();
        closing(server::destroyForcibly);
        assertThat(server.inputReader(UTF_8).readLine()).isEqualTo("1 handler");
        server.toHandle().destroy();
        assertThat(text(server.getErrorStream().readAllBytes()))
                .containsOnlyOnce("onStop failed")
                .contains("IOException: the disk is full");
    }

    @Test
    @Execution(CONCURRENT)
    void aSecondCloseShortensTheGrace() throws Exception {
        Server server = start(echo().onReceive((_, _) -> Thread.sleep(PATIENCE)));
        Peer idle = connect(server);
        connect(server).write("block\n");
        eventually(() -> server.stats().messages() == 1 && server.connections().size() == 2);
        Future<?> first = closeInBackground(server, ENDLESS);
        assertThat(idle.read()).isNull();
        closeInBackground(server, Duration.ZERO).get(PATIENCE.toSeconds() / 2, SECONDS);
        first.get();
    }

    @Test
    @Execution(CONCURRENT)
    void aClientThatHasItsRepliesNeedNotHangUp() throws Exception {
        Server server = start(echo().sendTimeout(ENDLESS));
        assertThat(connect(server).ask(REPLY)).isEqualTo(REPLY);
        closeInBackground(server, ENDLESS).get(PATIENCE.toSeconds(), SECONDS);
    }

    @Test
    @Execution(CONCURRENT)
    void aClientThatSendsWhileTheServerStopsStillGetsItsReply() throws Exception {
        Server server = start(echo());
        Peer peer = awaitUnreadReply(server);
        Future<?> closing = closeInBackground(server, ENDLESS);
        var _ = catchThrowable(() -> closing.get(500, MILLISECONDS)); // Time for the server to close too early.
        peer.write("late\n");
        assertThat(peer.readToEnd()).containsExactly(REPLY);
        closing.get();
    }

    @Test
    @Execution(CONCURRENT)
    void aSlowClientThatSendsLongAfterItsConnectionWasClosedStillGetsItsReply() throws Exception {
        Server server = start(echo().onReceive((connection, message) -> {
            connection.sendFrame(message);
            connection.close();
        }));
        Peer peer = awaitUnreadReply(server);
        Thread.sleep(2_300); // Longer than the server waits for a client to hang up.
        peer.write("late\n");
        assertThat(peer.readToEnd()).containsExactly(REPLY);
    }

    @Test
    @Execution(CONCURRENT)
    void aReplyThatWasWrittenOutlivesTheGrace() throws Exception {
        Server server = start(echo());
        Peer peer = awaitUnreadReply(server);
        server.close(Duration.ofMillis(1_500));
        assertThat(peer.readToEnd()).containsExactly(REPLY);
    }

    @Test
    @Execution(CONCURRENT)
    void aClientThatNeverReadsItsLastReplyIsLetGoAfterTheSendTimeout() throws Exception {
        Server server = start(echo().sendTimeout(Duration.ofMillis(200)));
        awaitUnreadReply(server);
        closeInBackground(server, ENDLESS).get(PATIENCE.toSeconds(), SECONDS);
    }
}
