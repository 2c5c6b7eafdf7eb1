package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.sun.net.httpserver.HttpServer;
import dev.millpond.coroutine.Co;
import dev.millpond.testkit.Tls;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http2.DefaultHttp2DataFrame;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.DefaultHttp2HeadersFrame;
import io.netty.handler.codec.http2.Http2FrameCodecBuilder;
import io.netty.handler.codec.http2.Http2HeadersFrame;
import io.netty.handler.codec.http2.Http2ResetFrame;
import io.netty.handler.ssl.SslHandler;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.net.ssl.SSLEngine;
import org.junit.jupiter.api.Test;

/** The JDK's client does from coroutines what the manual says of it. */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write shows in the client.
class HttpClientTest extends Fixture {
    private static final int TOGETHER = 40;
    private static final List<String> PATHS =
            IntStream.range(0, TOGETHER).mapToObj(i -> "/together/" + i).toList();

    private final AtomicInteger connections = new AtomicInteger();
    private final CountDownLatch hanging = new CountDownLatch(1);
    private final CountDownLatch cancelled = new CountDownLatch(1);

    private static String get(HttpClient client, URI base, String path, HttpClient.Version expected) throws Exception {
        HttpResponse<String> response =
                client.send(HttpRequest.newBuilder(base.resolve(path)).build(), HttpResponse.BodyHandlers.ofString());
        assertThat(response.version()).isEqualTo(expected);
        return response.body();
    }

    @Test
    void http1RequestsFromCoroutinesRunSideBySide() throws Exception {
        var together = new CountDownLatch(TOGETHER);
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.ofLiteral(HOST), 0), 2 * TOGETHER);
        server.setExecutor(Thread::startVirtualThread);
        server.createContext("/", exchange -> {
            try (exchange) {
                together.countDown();
                eventually(() -> together.getCount() == 0);
                exchange.sendResponseHeaders(200, 0);
                exchange.getResponseBody()
                        .write(exchange.getRequestURI().getPath().getBytes(UTF_8));
            }
        });
        server.start();
        closing(() -> server.stop(0));
        HttpClient client = closing(HttpClient.newHttpClient());
        URI base = URI.create("http://" + HOST + ":" + server.getAddress().getPort());
        assertThat(Co.map(PATHS, path -> get(client, base, path, HttpClient.Version.HTTP_1_1)))
                .isEqualTo(PATHS);
    }

    @Test
    void cancellingAnHttp1RequestClosesItsConnection() throws Exception {
        Server silent = start(echo().onReceive((_, _) -> hanging.countDown()).onClose(_ -> cancelled.countDown()));
        cancelMidRequest(closing(HttpClient.newHttpClient()), URI.create("http://" + HOST + ":" + silent.port()));
    }

    @Test
    void http2MultiplexesCoroutinesOnOneConnectionAndCancelsOneStream() throws Exception {
        URI base = startHttp2();
        HttpClient client =
                closing(HttpClient.newBuilder().sslContext(Tls.clientContext()).build());
        assertThat(get(client, base, "/first", HttpClient.Version.HTTP_2)).isEqualTo("/first");
        cancelMidRequest(client, base);
        assertThat(Co.map(PATHS, path -> get(client, base, path, HttpClient.Version.HTTP_2)))
                .isEqualTo(PATHS);
        assertThat(connections).hasValue(1);
    }

    private void cancelMidRequest(HttpClient client, URI base) throws InterruptedException {
        var outcome = new CompletableFuture<Throwable>();
        Co.run(() -> {
            var request = Co.go(() -> outcome.complete(catchThrowable(() -> get(client, base, "/hang", null))));
            hanging.await();
            request.cancel();
        });
        assertThat(outcome.join()).isInstanceOf(InterruptedException.class);
        assertThat(cancelled.await(PATIENCE.toSeconds(), TimeUnit.SECONDS)).isTrue();
    }

    private URI startHttp2() {
        return URI.create("https://"
                + startNetty(pipeline -> {
                    connections.incrementAndGet();
                    SSLEngine tls = Tls.serverContext().createSSLEngine();
                    tls.setUseClientMode(false);
                    tls.setHandshakeApplicationProtocolSelector((_, _) -> "h2");
                    pipeline.addLast(
                            new SslHandler(tls),
                            Http2FrameCodecBuilder.forServer().build(),
                            new Streams());
                }));
    }

    /** Answers the requests for {@link #PATHS} only when all are open on this connection, and then newest first. */
    private final class Streams extends SimpleChannelInboundHandler<Object> {
        private final List<Http2HeadersFrame> open = new ArrayList<>();

        @Override
        protected void channelRead0(ChannelHandlerContext context, Object frame) {
            if (frame instanceof Http2ResetFrame) {
                cancelled.countDown();
            } else if (frame instanceof Http2HeadersFrame request) {
                switch (request.headers().path().toString()) {
                    case "/first" -> answer(context, request);
                    case "/hang" -> hanging.countDown();
                    default -> {
                        open.addFirst(request);
                        if (open.size() == TOGETHER) {
                            open.forEach(each -> answer(context, each));
                        }
                    }
                }
            }
        }

        private static void answer(ChannelHandlerContext context, Http2HeadersFrame request) {
            ByteBuf body = Unpooled.copiedBuffer(request.headers().path(), UTF_8);
            context.write(
                    new DefaultHttp2HeadersFrame(new DefaultHttp2Headers().status("200")).stream(request.stream()));
            context.writeAndFlush(new DefaultHttp2DataFrame(body, true).stream(request.stream()));
        }
    }
}
