package dev.millpond.net;

import io.netty.buffer.ByteBufAllocator;
import java.time.Duration;
import java.util.function.Function;
import java.util.function.IntFunction;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link ServerBuilder} held when the server started. With 0 workers each busy connection has a thread of its
 * own, and an idle timeout of 0 means none.
 */
record Settings(
        int workers,
        int ioThreads,
        Dispatch dispatch,
        Framing framing,
        @Nullable Function<ByteBufAllocator, SSLEngine> tls,
        int maximumConnections,
        int sendBuffer,
        long totalSendBuffer,
        int datagramBuffer,
        long idleTimeoutNanos,
        long sendTimeoutNanos,
        @Nullable Duration sigtermGrace,
        @Nullable IntFunction<?> workerState,
        @Nullable ServerHandler onStart,
        @Nullable ConnectionHandler onConnect,
        MessageHandler onReceive,
        @Nullable ConnectionHandler onClose,
        @Nullable ServerHandler onStop) {}
