package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.util.IOUtils;
import redis.clients.jedis.util.RedisOutputStream;

/**
 * One physical connection, never shown to users. It is a {@link Connection} so that Jedis's handshake can run on it,
 * but it owns its streams: Jedis's would reopen a closed socket without logging in again.
 */
final class Wire extends Connection {
    static final String INTERRUPTED = "the calling thread was interrupted";
    static final long NO_ID = -1;

    final Address address;

    private final WatchedSocket socket;
    private final RedisOutputStream out;
    private final ReplyReader in;
    private final Runnable onStale;
    private int timeoutMillis;
    private boolean switchingProtocol;
    private long id = NO_ID;
    private boolean acceptsMulti;

    Wire(Address address, WatchedSocket socket, Socket stream, Runnable onStale) throws IOException {
        super(() -> stream);
        this.address = address;
        this.socket = socket;

        this.out = new RedisOutputStream(stream.getOutputStream(), 16 * 1024);
        this.in = new ReplyReader(stream.getInputStream());
        this.onStale = onStale;
        this.timeoutMillis = socket.getSoTimeout();
    }

    void logIn(JedisClientConfig config) {
        initializeFromClientConfig(config);
    }

    /** Learns the number by which CLIENT UNBLOCK knows this connection, if the server will tell. */
    void identify() {
        sendCommand(Command.CLIENT, Protocol.Keyword.ID);
        flush();
        id = read() instanceof Long number ? number : NO_ID;
    }

    long id() {
        return id;
    }

    /**
     * Waits for the reply to the MULTI just sent, unless one has been accepted before, and leaves it unread. A user may
     * lack the right to MULTI, and then the commands behind it are run instead of queued.
     */
    void confirmMulti() {
        if (!acceptsMulti) {
            flush();
            finishSwitch();
            acceptsMulti = in.awaitByte() == Protocol.PLUS_BYTE;
        }
    }

    boolean acceptsMulti() {
        return acceptsMulti;
    }

    /** Changes protocol ahead of the next command, in the same round trip. */
    void speak(RedisProtocol wanted) {
        if (protocol != wanted) {
            sendCommand(Command.HELLO, wanted.version());
            protocol = wanted;
            switchingProtocol = true;
        }
    }

    /** Whether the server has neither hung up nor sent anything unasked. It takes no round trip. */
    boolean isQuiet() {
        return !in.hasBuffered() && socket.probe() == WatchedSocket.Probe.QUIET;
    }

    /** The next reply, which may be a {@link JedisDataException}. If this throws, discard the connection. */
    @Nullable
    Object read() {
        finishSwitch();
        Object reply = in.next();
        if (reply instanceof JedisDataException error
                && String.valueOf(error.getMessage()).startsWith("READONLY ")) {
            onStale.run();
        }
        return reply;
    }

    /** Waits for the start of a reply. False if the time passes or the thread is interrupted; neither does harm. */
    boolean awaitReply(int millis) {
        int usual = timeoutMillis;
        setSoTimeout(millis);
        boolean midReply = false;
        try {
            in.awaitByte();
            if (switchingProtocol) {
                midReply = true;
                finishSwitch();
                midReply = false;
                in.awaitByte();
            }
            return true;
        } catch (JedisConnectionException e) {
            if (e.getCause() instanceof InterruptedIOException && !midReply) {
                return false;
            }
            throw e;
        } finally {
            setSoTimeout(usual);
        }
    }

    private void finishSwitch() {
        if (switchingProtocol) {
            switchingProtocol = false;
            if (in.next() instanceof JedisDataException e) {
                throw new JedisConnectionException(
                        "The server refused RESP" + protocol.version() + ". Set protocol to RESP2.", e);
            }
        }
    }

    /** The error for commands whose replies were lost to this failure. */
    OutcomeUnknownException lost(String commands, Throwable failure) {
        return new OutcomeUnknownException(commands, diagnose(failure), failure);
    }

    /** Says what went wrong. A silent server casts doubt on its other connections too. */
    String diagnose(Throwable failure) {
        if (Thread.currentThread().isInterrupted()) {
            return INTERRUPTED;
        }
        if (failure.getCause() instanceof SocketTimeoutException) {
            onStale.run();
            return address + " was silent for " + timeoutMillis + " ms. Check the server, or raise timeout.";
        }
        return "the connection to " + address + " failed: " + failure;
    }

    static boolean isText(@Nullable Object reply, String text) {
        return reply instanceof byte[] bytes && Arrays.equals(bytes, text.getBytes(US_ASCII));
    }

    @Override
    public void sendCommand(CommandArguments command) {
        Protocol.sendCommand(out, command);
    }

    @Override
    protected void flush() {
        try {
            out.flush();
        } catch (IOException e) {
            throw new JedisConnectionException(e);
        }
    }

    @Override
    protected @Nullable Object readProtocolWithCheckingBroken() {
        Object reply = read();
        if (reply instanceof JedisDataException error) {
            throw error;
        }
        return reply;
    }

    @Override
    public void setSoTimeout(int millis) {
        if (millis != timeoutMillis) {
            socket.setSoTimeout(millis);
            timeoutMillis = millis;
        }
    }

    @Override
    public void connect() {}

    /** Closes the socket beneath any TLS, which never blocks and wakes a thread that waits on it. */
    @Override
    public void disconnect() {
        IOUtils.closeQuietly(socket);
    }

    @Override
    public String toString() {
        return "Redis connection to " + address;
    }
}
