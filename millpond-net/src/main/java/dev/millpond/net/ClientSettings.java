package dev.millpond.net;

import dev.millpond.pool.Action;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** What a {@link ClientBuilder} held when it connected or made a pool. */
record ClientSettings(
        Endpoint endpoint,
        Framing framing,
        @Nullable SSLContext tls,
        String serverName,
        long connectTimeoutNanos,
        long timeoutNanos,
        Duration closeWait,
        @Nullable Action<Client> onConnect) {}
