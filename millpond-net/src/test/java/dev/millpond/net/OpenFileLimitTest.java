package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.testkit.ChildJvm;
import dev.millpond.testkit.Trouble;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.parallel.Execution;

/** A server whose process may open no more files. */
@EnabledOnOs(OS.LINUX)
class OpenFileLimitTest extends Fixture {
    @Test
    @Execution(CONCURRENT)
    void theServerWarnsServesItsClientsAndAcceptsAgainLater() throws Exception {
        ChildJvm.runWithFewFiles(OpenFileLimitTest.class);
    }

    public static void main(String[] arguments) throws Exception {
        PrintStream errors = System.err;
        var log = new ByteArrayOutputStream();
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            serveAtTheLimit(log);
        } catch (Throwable e) {
            errors.print(log.toString(UTF_8));
            e.printStackTrace(errors);
            System.exit(1);
        }
    }

    private static void serveAtTheLimit(ByteArrayOutputStream log) throws Exception {
        try (Server server = plain().ioThreads(1)
                .sendTimeout(Duration.ofDays(1))
                .onReceive((connection, message) -> {
                    connection.sendFrame(message);
                    if (message.length > Farewell.LITTLE) {
                        connection.close();
                    }
                })
                .start()) {
            var early = new Peer(new Socket(InetAddress.ofLiteral(HOST), server.port()));
            eventually(() -> server.connections().size() == 1);
            var late = new ArrayList<Socket>();
            while (late.size() < 3) {
                late.add(SocketChannel.open().socket());
            }
            Trouble.takeDescriptors();
            for (Socket socket : late) {
                socket.connect(server.addresses().getFirst());
            }
            eventually(() -> log.toString(UTF_8).contains("ulimit -n"));

            String large = "x".repeat(2 * Farewell.LITTLE);
            assertThat(early.ask(large)).isEqualTo(large);
            assertThat(early.read()).isNull();

            Trouble.freeDescriptors(late.size());
            for (Socket socket : late) {
                assertThat(new Peer(socket).ask("late")).isEqualTo("late");
            }
            assertThat(log.toString(UTF_8)).containsOnlyOnce("WARNING").doesNotContain("Error");
            server.close(Duration.ZERO);
        }
    }

    /** As one does that has to open a file. */
    @Test
    void aLogHandlerThatThrowsStopsNothing() throws Exception {
        Logger logger = Logger.getLogger(Server.class.getName());
        var broken = new Handler() {
            @Override
            public void publish(LogRecord entry) {
                throw new LinkageError("Thrown by the test's log handler");
            }

            @Override
            public void flush() {}

            @Override
            public void close() {
                logger.removeHandler(this);
            }
        };
        logger.addHandler(broken);
        closing(broken::close);
        Server server = start(plain().sendTimeout(Duration.ofMillis(20))
                .onReceive((connection, _) -> connection.send(new byte[8 << 20])));
        connect(server).write("never read\n");
        eventually(() -> server.stats().slowReaders() == 1 && server.stats().connections() == 0);
    }
}
