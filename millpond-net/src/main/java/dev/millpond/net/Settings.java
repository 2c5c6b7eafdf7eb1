package dev.millpond.net;

import io.netty.buffer.ByteBufAllocator;
import java.util.function.Function;
import java.util.function.IntFunction;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/** What a {@link ServerBuilder} held when the server started. An idle timeout of 0 means none. */
record Settings(
        int workers,
        int ioThreads,
        Dispatch dispatch,
        Framing framing,
        @Nullable Function<ByteBufAllocator, SSLEngine> tls,
        int maximumConnections,
        int sendBuffer,
        int datagramBuffer,
        long idleTimeoutNanos,
        long sendTimeoutNanos,
        @Nullable IntFunction<?> workerState,
        @Nullable ConnectionHandler onConnect,
        MessageHandler onReceive,
        @Nullable ConnectionHandler onClose) {}
