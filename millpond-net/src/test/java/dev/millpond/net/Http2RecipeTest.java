package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.DeadlineExceededException;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http2.DefaultHttp2DataFrame;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.DefaultHttp2HeadersFrame;
import io.netty.handler.codec.http2.Http2FrameCodecBuilder;
import io.netty.handler.codec.http2.Http2HeadersFrame;
import io.netty.handler.codec.http2.Http2ResetFrame;
import io.netty.handler.codec.http2.Http2Settings;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.eclipse.jetty.client.HttpClient;
import org.eclipse.jetty.http2.client.HTTP2Client;
import org.eclipse.jetty.http2.client.transport.HttpClientTransportOverHTTP2;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The manual's recipe on Jetty's client, against a server that speaks only HTTP/2 in clear text, with 100 streams. */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write shows in the client.
class Http2RecipeTest extends Fixture {
    private static final int STREAMS = 100;

    private final AtomicInteger connections = new AtomicInteger();
    private final AtomicInteger hanging = new AtomicInteger();
    private final AtomicInteger resets = new AtomicInteger();
    private HttpClient http;
    private String base;

    @BeforeEach
    void startBoth() throws Exception {
        base = startServer();
        http = closing(new HttpClient(new HttpClientTransportOverHTTP2(new HTTP2Client())));
        http.setMaxConnectionsPerDestination(1);
        http.setMaxRequestsQueuedPerDestination(10_000);
        http.start();
    }

    private String get(String path, Duration timeout) throws Exception {
        return http.newRequest(base + path)
                .timeout(timeout.toMillis(), TimeUnit.MILLISECONDS)
                .send()
                .getContentAsString();
    }

    @Test
    void moreRequestsThanStreamsWaitTheirTurnOnOneNewConnection() {
        List<String> paths =
                IntStream.range(0, 12 * STREAMS).mapToObj(i -> "/" + i).toList();
        assertThat(Co.map(paths, path -> get(path, PATIENCE))).isEqualTo(paths);
        assertThat(connections).hasValue(1);
    }

    @Test
    void aTimeoutCoversTheBodyAndResetsOnlyItsStream() throws Exception {
        assertThat(get("/now", PATIENCE)).isEqualTo("/now");
        assertThatThrownBy(() -> get("/hang", Duration.ofMillis(500))).isInstanceOf(TimeoutException.class);
        assertThat(get("/now", PATIENCE)).isEqualTo("/now");
        eventually(() -> resets.get() == hanging.get());
        assertThat(connections).hasValue(1);
    }

    @Test
    void cancellingEndsRunningAndQueuedRequestsCleanlyAndFreesTheirStreams() throws Exception {
        Co.scope().cancelOnExit().run(() -> {
            for (int i = 0; i < STREAMS; i++) {
                Co.go(() -> get("/hang", PATIENCE));
            }
            eventually(() -> hanging.get() == STREAMS);
            assertThatThrownBy(() -> Co.scope().timeout(Duration.ofMillis(50)).run(() -> get("/hang", PATIENCE)))
                    .isInstanceOf(DeadlineExceededException.class)
                    .hasNoSuppressedExceptions();
        });
        eventually(() -> resets.get() == STREAMS);
        assertThat(get("/now", PATIENCE)).isEqualTo("/now");
        assertThat(hanging).hasValue(STREAMS);
        assertThat(connections).hasValue(1);
    }

    private String startServer() {
        Http2Settings settings = Http2Settings.defaultSettings().maxConcurrentStreams(STREAMS);
        return "http://"
                + startNetty(pipeline -> {
                    connections.incrementAndGet();
                    pipeline.addLast(
                            Http2FrameCodecBuilder.forServer()
                                    .initialSettings(settings)
                                    .build(),
                            new Streams());
                });
    }

    /** Sends the headers at once. The body of a numbered path comes only when every stream is in use. */
    private final class Streams extends SimpleChannelInboundHandler<Object> {
        private final List<Http2HeadersFrame> open = new ArrayList<>();

        @Override
        protected void channelRead0(ChannelHandlerContext context, Object frame) {
            if (frame instanceof Http2ResetFrame) {
                resets.incrementAndGet();
            } else if (frame instanceof Http2HeadersFrame request) {
                context.writeAndFlush(
                        new DefaultHttp2HeadersFrame(new DefaultHttp2Headers().status("200")).stream(request.stream()));
                switch (request.headers().path().toString()) {
                    case "/now" -> finish(context, request);
                    case "/hang" -> hanging.incrementAndGet();
                    default -> open.add(request);
                }
                if (open.size() == STREAMS) {
                    open.forEach(each -> finish(context, each));
                    open.clear();
                }
            }
        }

        private static void finish(ChannelHandlerContext context, Http2HeadersFrame request) {
            context.writeAndFlush(new DefaultHttp2DataFrame(
                            Unpooled.copiedBuffer(request.headers().path(), UTF_8), true)
                    .stream(request.stream()));
        }
    }
}
