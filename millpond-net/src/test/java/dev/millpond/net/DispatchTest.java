package dev.millpond.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Co;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class DispatchTest extends Fixture {
    private static ServerBuilder tellsWorker(Dispatch mode) {
        return echo().dispatch(mode).onReceive((connection, _) -> tellWorker(connection));
    }

    private static void tellWorker(Connection connection) {
        connection.sendFrame(Integer.toString(Worker.current().id()));
    }

    @Test
    void roundRobinTakesEachWorkerInTurn() throws Exception {
        Server server = start(tellsWorker(Dispatch.ROUND_ROBIN).onConnect(_ -> {}));
        Peer first = connect(server);
        first.write("\n".repeat(6));
        assertThat(first.read(6)).containsExactly("0", "1", "2", "3", "0", "1");
        assertThat(connect(server).ask("")).isEqualTo("2");
    }

    @Test
    void aConnectionStaysWithOneWorkerAndIdsAreNeverReused() throws Exception {
        Server server = start(echo().onReceive((connection, _) ->
                connection.sendFrame(connection.id() + " " + Worker.current().id())));
        for (int id = 1; id <= 9; id++) {
            try (Peer peer = connect(server)) {
                peer.write("\n".repeat(5));
                assertThat(peer.read(5)).containsOnly(id + " " + id % 4);
            }
        }
    }

    @Test
    void byIpTakesTheAddressAsANumber() throws Exception {
        Server server = start(tellsWorker(Dispatch.BY_IP).workers(7));
        for (int last : new int[] {1, 2, 3, 200, 2}) {
            assertThat(connectFrom("127.0.0." + last, server).ask("")).isEqualTo("" + ((127L << 24) + last) % 7);
        }
    }

    @Test
    void highIpv4AddressesAreUnsignedAndIpv6IgnoresThePort() {
        assertThat(Workers.numberOf(new InetSocketAddress(InetAddress.ofLiteral("192.0.2.1"), 1)))
                .isEqualTo(0xC0000201L);
        InetAddress address = InetAddress.ofLiteral("2001:db8::1");
        assertThat(Workers.numberOf(new InetSocketAddress(address, 1)))
                .isEqualTo(Workers.numberOf(new InetSocketAddress(address, 2)))
                .isNotEqualTo(Workers.numberOf(new InetSocketAddress(InetAddress.ofLiteral("2001:db9::1"), 1)));
    }

    @Test
    void byUidMovesAtTheBindAndKeepsTheOrder() throws Exception {
        var handled = new CopyOnWriteArrayList<String>();
        Peer peer = connect(start(echo().dispatch(Dispatch.BY_UID).onReceive((connection, message) -> {
            if (text(message).equals("bind")) {
                connection.bind(7);
                Thread.sleep(20); // Time for the new worker to overtake, if it could.
            }
            handled.add(text(message));
            tellWorker(connection);
        })));
        peer.write("a\nbind\nb\nc\n");
        assertThat(peer.read(4)).containsExactly("1", "1", "3", "3");
        assertThat(handled).containsExactly("a", "bind", "b", "c");
    }

    @Test
    void aTextUidGoesByItsCrc32AndBindsOnce() throws Exception {
        var bound = new CompletableFuture<Connection>();
        Server server = start(tellsWorker(Dispatch.BY_UID).workers(1000).onConnect(connection -> {
            connection.bind("123456789");
            bound.complete(connection);
        }));
        assertThat(connect(server).ask("")).isEqualTo("" + 0xCBF43926L % 1000);
        assertThat(connect(server).ask("")).isEqualTo("" + 0xCBF43926L % 1000);
        assertThat(bound.get().uidText()).hasValue("123456789");
        assertThatThrownBy(() -> bound.get().bind(5)).hasMessageContaining("cannot be bound again to 5");
    }

    static Stream<Dispatch> idleModes() {
        return Stream.of(Dispatch.IDLE_WORKER, Dispatch.STREAM);
    }

    @ParameterizedTest
    @MethodSource("idleModes")
    void noMessageWaitsBehindABusyWorker(Dispatch mode) throws Exception {
        var gate = new Semaphore(0);
        Server server = start(echo().dispatch(mode).onReceive((connection, message) -> {
            if (message.length > 0) {
                gate.acquire();
            }
            tellWorker(connection);
        }));
        Peer slow = connect(server);
        slow.write("block\n".repeat(3));
        eventually(() -> gate.getQueueLength() == 3);
        Peer quick = connect(server);
        quick.write("\n".repeat(500));
        assertThat(Set.copyOf(quick.read(500))).hasSize(1);

        slow.write("block\n");
        eventually(() -> gate.getQueueLength() == 4);
        quick.write("\n".repeat(10));
        gate.release();
        assertThat(Set.copyOf(quick.read(10))).hasSize(1);
        gate.release(3);
        assertThat(slow.read(4)).containsExactlyInAnyOrder("0", "1", "2", "3");
    }

    @Test
    void aFunctionChoosesOrDiscards() throws Exception {
        Server server = start(tellsWorker(Dispatch.by((_, message) -> Integer.parseInt(text(message)))));
        Peer peer = connect(server);
        peer.write("-1\n3\n-1\n0\n2\n4\n1\n");
        assertThat(peer.readToEnd()).containsExactly("3", "0", "2");
        assertThat(log)
                .anySatisfy(entry -> assertThat(entry.getThrown())
                        .hasMessage("The dispatch function's result must be from -1 to 3, but is 4"));
    }

    @Test
    void inlineRunsOnTheIoThreadAndReportsABlockingHandlerByName() throws Exception {
        var gate = new CountDownLatch(1);
        Peer peer = connect(start(echo().dispatch(Dispatch.INLINE).onReceive((connection, _) -> {
            waitForTheDatabase(gate);
            connection.sendFrame(Thread.currentThread().getName());
        })));
        peer.write("\n");
        eventually(() -> !log.isEmpty());
        gate.countDown();
        assertThat(log.getFirst().getMessage())
                .contains("onReceive is blocking " + peer.read(), "millpond-io-", "DispatchTest.waitForTheDatabase");
    }

    private static void waitForTheDatabase(CountDownLatch gate) throws InterruptedException {
        gate.await();
    }

    @ParameterizedTest
    @MethodSource("allModes")
    void aWorkersStateNeedsNoLockAndClosesWithTheServer(Dispatch mode) throws Exception {
        var total = new AtomicInteger();
        class Tally implements AutoCloseable {
            final Thread owner = Thread.currentThread();
            int count;

            @Override
            public void close() {
                total.addAndGet(count);
            }
        }
        Server server =
                start(echo().dispatch(mode).workerState(_ -> new Tally()).onReceive((connection, _) -> {
                    Tally tally = Worker.current().state(Tally.class);
                    tally.count++;
                    connection.sendFrame(tally.owner.equals(Thread.currentThread()) + " " + tally.owner.isVirtual());
                }));
        Co.map(List.of(1, 2, 3, 4, 5, 6), client -> {
            Peer peer = connect(server);
            peer.write((client + "\n").repeat(500));
            return assertThat(peer.read(500)).containsOnly("true " + !mode.equals(Dispatch.INLINE));
        });
        server.close();
        assertThat(total).hasValue(3000);
    }

    @Test
    void thereIsNoWorkerOutsideAHandler() {
        assertThatThrownBy(Worker::current).hasMessageContaining("only on the thread that runs a handler");
    }
}
