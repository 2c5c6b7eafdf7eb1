package dev.millpond.pool;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.Authenticator;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The proxy is scripted, and connects nowhere. The JDK's own socket is the measure of what to say to it. */
@Isolated
@Execution(ExecutionMode.SAME_THREAD)
class SocksTest {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final HexFormat HEX = HexFormat.of();

    private final ProxySelector original = ProxySelector.getDefault();

    @AutoClose
    private ServerSocket proxy;

    private InetSocketAddress target;

    @BeforeEach
    void setTheProxy() throws IOException {
        proxy = new ServerSocket(0, 10, LOOPBACK);
        target = new InetSocketAddress(LOOPBACK, proxy.getLocalPort());
        System.setProperty("socksProxyHost", LOOPBACK.getHostAddress());
        System.setProperty("socksProxyPort", String.valueOf(proxy.getLocalPort()));
        System.setProperty("socksNonProxyHosts", "");
        Authenticator.setDefault(new Authenticator() {
            @Override
            protected PasswordAuthentication getPasswordAuthentication() {
                return new PasswordAuthentication("user", "sécret".toCharArray());
            }
        });
    }

    @AfterEach
    void restore() {
        Stream.of("socksProxyHost", "socksProxyPort", "socksNonProxyHosts", "socksProxyVersion")
                .forEach(System::clearProperty);
        Authenticator.setDefault(null);
        ProxySelector.setDefault(original);
    }

    /** Answers each message with the next reply, and gives the messages. */
    private Caller<List<String>> script(String replies) {
        return Caller.start(() -> {
            try (Socket client = proxy.accept()) {
                var heard = new ArrayList<String>();
                var message = new byte[600];
                for (String reply : replies.split(" ", -1)) {
                    heard.add(HEX.formatHex(message, 0, client.getInputStream().read(message)));
                    client.getOutputStream().write(HEX.parseHex(reply));
                }
                client.getOutputStream().write("hello".getBytes(ISO_8859_1));
                return heard;
            }
        });
    }

    private List<String> converse(Socket socket, String replies) throws IOException {
        try (socket) {
            Caller<List<String>> heard = script(replies);
            socket.connect(target, 10_000);
            var greeting = new byte[5];
            new DataInputStream(socket.getInputStream()).readFully(greeting);
            assertThat(greeting).asString(ISO_8859_1).isEqualTo("hello");
            assertThat(socket.getPort()).isEqualTo(target.getPort());
            assertThat(socket.getSoTimeout()).isZero();
            return heard.result();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "5, true,  0500 050000017f0000010001",
        "5, false, 0500 0500000301780001",
        "5, true,  0502 0100 05000004000000000000000000000000000000010001",
        "4, true,  005a000000000000"
    })
    void saysWhatTheJdksSocketSays(String version, boolean resolved, String replies) throws IOException {
        System.setProperty("socksProxyVersion", version);
        if (!resolved) {
            target = InetSocketAddress.createUnresolved("localhost", target.getPort());
        }
        assertThat(converse(new WatchedSocket(), replies)).isEqualTo(converse(new Socket(), replies));
    }

    @ParameterizedTest
    @CsvSource({"0500 05050001, connection refused", "0502 0101, rejected the user or password", "05ff, neither"})
    void aRefusalNamesItsCause(String replies, String cause) throws IOException {
        script(replies);
        var socket = new WatchedSocket();
        assertThatThrownBy(() -> socket.connect(target, 10_000))
                .isInstanceOf(SocketException.class)
                .hasMessageContainingAll("SOCKS", cause)
                .hasMessageNotContaining("sécret");
        assertThat(socket.isClosed()).isTrue();
    }

    @Test
    void theConnectTimeoutCoversASilentProxy() {
        assertThatThrownBy(() -> new WatchedSocket().connect(target, 100)).isInstanceOf(SocketTimeoutException.class);
    }

    @Test
    void aProxyThatIsDownIsReportedAndTheNextIsTriedWithTheSameOptions() throws IOException {
        // Bound and not listening, so it refuses.
        try (var down = new Socket(Proxy.NO_PROXY)) {
            down.bind(new InetSocketAddress(LOOPBACK, 0));
            var failed = new ArrayList<SocketAddress>();
            ProxySelector.setDefault(new ProxySelector() {
                @Override
                public List<Proxy> select(URI uri) {
                    return Stream.of(down.getLocalSocketAddress(), proxy.getLocalSocketAddress())
                            .map(address -> new Proxy(Proxy.Type.SOCKS, address))
                            .toList();
                }

                @Override
                public void connectFailed(URI uri, SocketAddress address, IOException failure) {
                    failed.add(address);
                }
            });
            script("0500 050000017f0000010001");
            try (var socket = new WatchedSocket()) {
                socket.setTcpNoDelay(true);
                socket.connect(target, 10_000);
                assertThat(socket.getInputStream().read()).isEqualTo('h');
                assertThat(socket.getTcpNoDelay() && socket.getKeepAlive()).isTrue();
            }
            assertThat(failed).containsExactly(down.getLocalSocketAddress());
        }
    }
}
