package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.ContextKey;
import dev.millpond.coroutine.Coroutine;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Handlers are coroutines, and what they start belongs to the server. */
class HandlerTest extends Fixture {
    private static final ContextKey<String> USER = ContextKey.inherited("user");
    private static final Duration ENDLESS = Duration.ofDays(1);

    private final CountDownLatch gate = new CountDownLatch(1);
    private final List<String> events = new CopyOnWriteArrayList<>();

    static Stream<ServerBuilder> servers() {
        return Stream.concat(Stream.of(plain()), workerModes().map(mode -> echo().dispatch(mode)));
    }

    static Stream<ServerBuilder> serialServers() {
        return Stream.of(plain(), echo().workers(1));
    }

    private void useEverything(String name) throws InterruptedException {
        events.add(name + " finds " + USER.find().orElse("nobody"));
        USER.set(name);
        Co.defer(() -> events.add(USER.get() + " cleans up"));
        Co.go(() -> events.add(USER.get() + " has a child")).join();
    }

    @ParameterizedTest
    @MethodSource("servers")
    void everyHandlerHasItsOwnContextCleanUpsAndChildren(ServerBuilder builder) throws Exception {
        Server server = start(builder.onStart(_ -> useEverything("start"))
                .onConnect(_ -> useEverything("connect"))
                .onReceive((connection, _) -> {
                    useEverything("receive");
                    connection.close();
                })
                .onClose(_ -> useEverything("close"))
                .onStop(_ -> useEverything("stop")));
        try (Peer peer = connect(server)) {
            assertThat(peer.ask("")).isNull();
        }
        eventually(() -> server.stats().connections() == 0);
        server.close();
        assertThat(events)
                .isEqualTo(Stream.of("start", "connect", "receive", "close", "stop")
                        .flatMap(name -> Stream.of(name + " finds nobody", name + " has a child", name + " cleans up"))
                        .toList());
        assertThat(log).isEmpty();
    }

    @ParameterizedTest
    @MethodSource("serialServers")
    void messagesThatShareAThreadShareNothingElse(ServerBuilder builder) throws Exception {
        Peer peer = connect(start(builder.onReceive((connection, message) -> {
            connection.sendFrame(USER.find().orElse("nobody"));
            USER.set(text(message));
            Co.defer(() -> connection.sendFrame(USER.get()));
            events.add("" + Co.current().orElseThrow().id());
        })));
        peer.write("a\nb\n");
        assertThat(peer.read(4)).containsExactly("nobody", "a", "nobody", "b");
        assertThat(events).hasSize(2).doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @MethodSource("servers")
    void backgroundWorkDelaysNoMessageAndItsFailureHarmsNobody(ServerBuilder builder) throws Exception {
        Server server = start(builder.onReceive((connection, message) -> {
            Co.go(() -> {
                gate.await();
                if (message.length == 0) {
                    throw new IOException("in the background");
                }
                connection.sendFrame("later");
            });
            connection.sendFrame("now");
        }));
        Peer peer = connect(server);
        peer.write("\nb\n");
        assertThat(peer.read(2)).containsExactly("now", "now");
        gate.countDown();
        assertThat(peer.read()).isEqualTo("later");
        eventually(() -> !log.isEmpty());
        assertThat(log.getFirst().getThrown()).hasMessage("in the background");
        assertThat(server.stats().handlerFailures()).isOne();
        assertThat(peer.ask("c")).isIn("now", "later");
    }

    @Test
    void aFailedCleanUpIsAFailedHandler() throws Exception {
        Peer peer = connect(start(plain().onReceive((_, _) -> Co.defer(() -> {
            throw new IOException("in a clean-up");
        }))));
        assertThat(peer.ask("")).isNull();
        assertThat(log.getFirst().getThrown()).hasMessage("in a clean-up");
    }

    @Test
    void waitAllWaitsOnlyForTheHandlersOwnWork() throws Exception {
        Peer peer =
                connect(start(plain().onStart(_ -> Co.every(ENDLESS, () -> {})).onReceive((connection, _) -> {
                    Co.after(Duration.ofMillis(20), () -> connection.sendFrame("child"));
                    Co.waitAll();
                    connection.sendFrame("parent");
                })));
        peer.write("\n");
        assertThat(peer.read(2)).containsExactly("child", "parent");
    }

    @ParameterizedTest
    @MethodSource("serialServers")
    void cancellingAHandlerEndsItCleanlyAndSparesTheNext(ServerBuilder builder) throws Exception {
        Channel<Coroutine<?>> handlers = Channel.unbounded();
        Peer peer = connect(start(builder.onReceive((connection, message) -> {
            handlers.push(Co.current().orElseThrow());
            gate.await();
            connection.sendFrame(text(message) + " " + Co.isCancelled());
        })));
        peer.write("first\nsecond\n");
        Coroutine<?> first = handlers.pop();
        assertThat(first.cancel()).isTrue();
        first.join();
        Coroutine<?> second = handlers.pop();
        assertThat(first.cancel()).isFalse();
        gate.countDown();
        assertThat(peer.read()).isEqualTo("second false");
        assertThat(second.join(PATIENCE)).isTrue();
        assertThat(log).isEmpty();
    }

    @Test
    void byDefaultNoConnectionWaitsForAnothersHandler() throws Exception {
        var together = new CountDownLatch(1100);
        Server server = start(plain().onReceive((connection, message) -> {
            together.countDown();
            together.await();
            connection.sendFrame(message);
        }));
        assertThat(Co.map(IntStream.range(0, 1100).boxed().toList(), _ -> {
                    try (Peer peer = connect(server)) {
                        return peer.ask("hi");
                    }
                }))
                .containsOnly("hi");
    }

    @Test
    void withoutWorkersAskingForOneNamesTheSetting() throws Exception {
        assertThat(connect(start(plain().onReceive((_, _) -> Worker.current()))).ask(""))
                .isNull();
        assertThat(log.getFirst().getThrown()).hasMessageContaining("set workers(n)");
    }

    @ParameterizedTest
    @MethodSource("servers")
    void closingWaitsForBackgroundWorkAndDeliversItsReply(ServerBuilder builder) throws Exception {
        Server server = start(builder.onReceive((connection, _) -> Co.go(() -> {
            connection.sendFrame("started");
            eventually(() -> connection.closeReason().isPresent());
            connection.sendFrame("finished");
        })));
        Peer peer = connect(server);
        assertThat(peer.ask("")).isEqualTo("started");
        Future<?> closing = inBackground(Executors.callable(() -> server.close(ENDLESS)));
        assertThat(peer.readToEnd()).containsExactly("finished");
        closing.get();
    }

    @Test
    void workThatEndsOnlyWithItsConnectionDoesNotUseUpTheGrace() throws Exception {
        Server server = start(plain().onConnect(_ -> Co.go(() -> {
                    gate.await();
                    events.add("ended uncancelled");
                }))
                .onClose(_ -> gate.countDown()));
        assertThat(connect(server).ask("a")).isEqualTo("a");
        server.close(Duration.ofSeconds(2));
        assertThat(events).containsExactly("ended uncancelled");
    }

    @Test
    void aClientThatLeavesWhileTheServerClosesIsNotHeldForBackgroundWork() throws Exception {
        Server server = start(plain().onConnect(connection -> connection.attach(Co.go(() -> gate.await())))
                .onClose(connection -> ((Coroutine<?>) connection.attachment()).cancel()));
        closing(gate::countDown);
        Peer peer = connect(server);
        assertThat(peer.ask("a")).isEqualTo("a");
        Connection connection = server.connections().getFirst();
        Future<?> closing = inBackground(Executors.callable(() -> server.close(ENDLESS)));
        eventually(() -> connection.closeReason().isPresent());
        peer.close();
        eventually(closing::isDone);
    }

    @ParameterizedTest
    @MethodSource("serialServers")
    void afterTheGraceAllIsCancelledButCleanUpsAndOnCloseRunUndisturbed(ServerBuilder builder) throws Exception {
        var waiting = new CountDownLatch(2);
        Server server = start(builder.onReceive((_, _) -> {
                    Co.defer(() -> pauseAndNote("handler"));
                    Co.go(() -> {
                        Co.defer(() -> pauseAndNote("background"));
                        waiting.countDown();
                        gate.await();
                    });
                    waiting.countDown();
                    gate.await();
                })
                .onClose(_ -> {
                    Co.defer(() -> {});
                    pauseAndNote("onClose");
                }));
        Peer peer = connect(server);
        peer.write("\n");
        waiting.await();
        server.close(Duration.ZERO);
        assertThat(events).containsExactlyInAnyOrder("handler", "background", "onClose");
        assertThatThrownBy(peer::read).isInstanceOf(SocketException.class);
        assertThat(log).isEmpty();
    }

    private void pauseAndNote(String event) throws InterruptedException {
        Co.sleep(Duration.ofMillis(10));
        events.add(event);
    }

    @Test
    void aHandlerThatHasNotUsedItsCoroutineIsCancelledToo() throws Exception {
        Server server = start(plain().onReceive((_, _) -> {
            events.add("started");
            try {
                gate.await();
            } finally {
                events.add("cancelled " + Co.isCancelled());
            }
        }));
        connect(server).write("\n");
        eventually(() -> !events.isEmpty());
        server.close(Duration.ZERO);
        assertThat(events).containsExactly("started", "cancelled true");
        assertThat(server.stats().handlerFailures()).isZero();
    }

    @Test
    void closingEndsTimersButLetsARunFinishAndAnAfterThatIsDueFire() throws Exception {
        var running = new CountDownLatch(1);
        var runs = new AtomicInteger();
        Server server = start(plain().onStart(_ -> {
                    var distant = Co.after(ENDLESS.multipliedBy(2), () -> events.add("distant"));
                    Co.every(Duration.ofMillis(1), () -> {
                        runs.incrementAndGet();
                        running.countDown();
                        distant.join();
                        events.add("run finished");
                    });
                })
                .onStop(_ -> Co.after(Duration.ofMillis(50), () -> events.add("soon"))));
        running.await();
        server.close(ENDLESS);
        assertThat(events).containsExactlyInAnyOrder("run finished", "soon");
        assertThat(runs).hasValue(1);
    }

    @Test
    void backgroundWorkCanCloseItsOwnServerAndNothingIsLeft() throws Exception {
        Server server = start(plain().onReceive((connection, _) -> Co.go(() -> {
            Co.run(() -> connection.server().close(ENDLESS));
            connection.sendFrame("bye");
        })));
        Peer peer = connect(server);
        peer.write("\n");
        assertThat(peer.readToEnd()).containsExactly("bye");
        server.close();
        assertThat(Co.stats().scopes()).isZero();
    }

    @Test
    void clientsWaitForOnStartAndHearFromOnStop() throws Exception {
        var early = new CompletableFuture<Peer>();
        Server server = start(plain().onStart(starting -> {
                    early.complete(connect(starting));
                    pauseAndNote("started");
                })
                .onConnect(connection -> connection.sendFrame(events.toString()))
                .onStop(stopping -> stopping.connections().forEach(each -> each.sendFrame("goodbye"))));
        assertThat(early.get().read()).isEqualTo("[started]");
        server.close();
        assertThat(early.get().readToEnd()).containsExactly("goodbye");
    }

    @Test
    void anOnStartThatAClosingCutsShortFailsTheStart() {
        assertThatThrownBy(() -> plain().onStart(server -> {
                            server.close(Duration.ZERO);
                            gate.await();
                        })
                        .onStop(_ -> events.add("stop"))
                        .start())
                .hasMessageContaining("onStart was cancelled");
        assertThat(events).isEmpty();
    }

    @Test
    void interruptingTheStartCancelsOnStartAndLeavesNothingRunning() throws Exception {
        Thread starter = Thread.currentThread();
        var interrupted = new CompletableFuture<Server>();
        ServerBuilder builder = plain().onStop(_ -> events.add("stop")).onStart(server -> {
            interrupted.complete(server);
            Co.defer(() -> pauseAndNote("cleaned up"));
            starter.interrupt();
            gate.await();
        });
        assertThatThrownBy(builder::start).hasCauseInstanceOf(InterruptedException.class);
        assertThat(Thread.interrupted()).isTrue();
        assertThat(events).containsExactly("cleaned up");
        assertThatThrownBy(() -> connect(interrupted.get())).isInstanceOf(ConnectException.class);
        assertThat(Co.count()).isZero();
        assertThat(log).isEmpty();
    }

    @Test
    void anOnConnectThatIsStillQueuedAfterTheGraceIsCancelledToo() throws Exception {
        Server server = start(plain().workers(1).onConnect(_ -> gate.await()).onClose(_ -> events.add("close")));
        connect(server);
        connect(server);
        eventually(() -> server.connections().size() == 2);
        server.close(Duration.ZERO);
        assertThat(events).containsExactly("close", "close");
        assertThat(log).isEmpty();
    }

    @Test
    void aFailureThatCannotBeLoggedCostsOnlyItsOwnConnection() throws Exception {
        Logger logger = Logger.getLogger(Server.class.getName());
        closing(() -> logger.setFilter(null));
        logger.setFilter(_ -> {
            throw new OutOfMemoryError("injected");
        });
        Server server = start(plain().workers(1)
                .onReceive((connection, message) -> connection.sendFrame("" + Integer.parseInt(text(message)))));
        assertThat(connect(server).ask("no number")).isNull();
        assertThat(connect(server).ask("1")).isEqualTo("1");
    }

    @Test
    void aFailedOnStartFailsTheStartAndLeavesNothingRunning() throws Exception {
        var failed = new CompletableFuture<Server>();
        assertThatThrownBy(() -> plain().onStart(server -> {
                            failed.complete(server);
                            Co.every(ENDLESS, () -> {});
                            throw new IOException("no database");
                        })
                        .onStop(_ -> events.add("stop"))
                        .start())
                .hasMessageContaining("onStart failed")
                .hasRootCauseMessage("no database");
        assertThatThrownBy(() -> connect(failed.get())).isInstanceOf(ConnectException.class);
        assertThat(Co.count()).isZero();
        assertThat(events).isEmpty();
    }
}
