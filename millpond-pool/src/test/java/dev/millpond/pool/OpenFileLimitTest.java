package dev.millpond.pool;

import static dev.millpond.pool.PoolFixture.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.testkit.ChildJvm;
import dev.millpond.testkit.Trouble;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.Selector;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** A process that may open no more files. */
@EnabledOnOs(OS.LINUX)
class OpenFileLimitTest {
    @Test
    void socketsThatAreOpenGoOnWorking() throws Exception {
        ChildJvm.runWithFewFiles(Sockets.class);
    }

    @Test
    void aPoolLogsItsFailuresAndOpensAgainLater() throws Exception {
        ChildJvm.runWithFewFiles(Pools.class);
    }

    static final class Pools {
        public static void main(String[] arguments) throws Exception {
            var log = new ByteArrayOutputStream();
            PrintStream errors = System.err;
            System.setErr(new PrintStream(log, true, UTF_8));
            PoolFixture.LOG.setUseParentHandlers(true);
            try (Pool<FileInputStream> pool = Pool.builder(() -> new FileInputStream("/dev/null"))
                    .maximumSize(2)
                    .build()) {
                Lease<FileInputStream> first = Caller.start(pool::get).result();
                eventually(() -> Trouble.millpondThreads() > 0 && !anyThreadRuns());
                Trouble.takeDescriptors();
                Caller<Lease<FileInputStream>> second = Caller.start(pool::get);
                eventually(() -> log.toString(UTF_8).contains("WARNING"));
                Trouble.freeDescriptors(1);
                second.result().close();
                first.close();
                assertThat(log.toString(UTF_8)).contains("Too many open files").doesNotContain("Error");
            } finally {
                System.setErr(errors);
                errors.print(log.toString(UTF_8));
            }
        }

        private static boolean anyThreadRuns() {
            return Thread.getAllStackTraces().keySet().stream()
                    .anyMatch(
                            each -> each.getName().startsWith("millpond") && each.getState() == Thread.State.RUNNABLE);
        }
    }

    record Sockets(boolean virtual, WatchedSocket socket, Socket peer) {
        public static void main(String[] arguments) throws Exception {
            try (var server = new ServerSocket(0, 2, InetAddress.getLoopbackAddress())) {
                Sockets platform = connect(false, server);
                Sockets virtual = connect(true, server);
                Caller.start(() -> true).result();
                eventually(() -> Trouble.millpondThreads() == 0); // No selector is left from the connects.
                Trouble.takeDescriptors();
                assertThatThrownBy(Selector::open).isInstanceOf(IOException.class);
                platform.waitInEveryWay();
                virtual.waitInEveryWay();
            }
        }

        private static Sockets connect(boolean virtual, ServerSocket server) throws IOException {
            var socket = new WatchedSocket();
            socket.setSendBufferSize(64 << 10);
            socket.connect(server.getLocalSocketAddress());
            return new Sockets(virtual, socket, server.accept());
        }

        private void waitInEveryWay() throws Exception {
            Callable<Integer> read = socket.getInputStream()::read;
            Caller<Integer> reader = waiting(read);
            peer.getOutputStream().write(7);
            assertThat(reader.result()).isEqualTo(7);

            byte[] large = new byte[1 << 20];
            Caller<Integer> writer = waiting(() -> {
                socket.getOutputStream().write(large);
                return large.length;
            });
            assertThat(peer.getInputStream().readNBytes(large.length)).hasSize(writer.result());

            socket.setSoTimeout(20);
            assertThat(Caller.start(virtual, read).failure()).isInstanceOf(SocketTimeoutException.class);
            socket.setSoTimeout(0);

            reader = waiting(read);
            reader.thread().interrupt();
            assertThat(reader.failure()).isExactlyInstanceOf(InterruptedIOException.class);

            var cancels = new AtomicInteger();
            socket.onInterrupt(attempt -> cancels.incrementAndGet() < 3);
            reader = waiting(read);
            long start = System.nanoTime();
            reader.thread().interrupt();
            assertThat(reader.failure()).isExactlyInstanceOf(InterruptedIOException.class);
            assertThat(System.nanoTime() - start)
                    .as("the pauses between cancels")
                    .isGreaterThan(100_000_000);

            reader = waiting(read);
            socket.close();
            assertThat(reader.failure()).isInstanceOf(SocketException.class).hasMessage("Socket closed");
        }

        private Caller<Integer> waiting(Callable<Integer> call) {
            Caller<Integer> caller = Caller.start(virtual, call);
            eventually(() -> caller.isDone() || caller.thread().getState() == Thread.State.TIMED_WAITING);
            assertThat(caller.isDone()).as(caller.task()::toString).isFalse();
            return caller;
        }
    }
}
