package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.millpond.pool.WatchedSocket;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.util.IOUtils;
import redis.clients.jedis.util.RedisOutputStream;

/**
 * One physical connection, never shown to users. It is a {@link Connection} so that Jedis's handshake can run on it,
 * but it owns its streams: Jedis's would reopen a closed socket without logging in again.
 */
final class Wire extends Connection {
    static final long NO_ID = -1;

    private static final System.Logger LOG = System.getLogger(Wire.class.getName());
    private static final Pattern RUN_ID = Pattern.compile("(?m)^run_id:(\\w+)");
    private static final Pattern BEFORE_7 = Pattern.compile("(?m)^redis_version:[1-6]\\.");

    final Address address;
    /** Set from the first write of an exchange to its last read. If it is found set, replies may be left over. */
    boolean busy;
    /** Whether a reply is owed that a cancelled caller should wait for, since its command may change data. */
    boolean owesWrite;
    /** Once set, it stays so while nothing but HIMPORT and ASKING is sent. */
    boolean sentOnlyImports;
    /** Whether the server asked for a password that the client does not have. */
    boolean lacksLogin;

    private final WatchedSocket socket;
    private final RedisOutputStream out;
    private final ReplyReader in;
    private Runnable onStale = () -> {};
    private int timeoutMillis;
    private boolean loggingIn;
    private boolean speaksResp3;
    private boolean lacksResp3;
    private boolean switchingProtocol;
    private boolean acceptsMulti;
    private long id = NO_ID;
    private @Nullable String serverId;
    private boolean standalone;
    private boolean predatesRedis7;
    private boolean interruptible;
    private long interruptedAt;

    Wire(Address address, WatchedSocket socket, Socket stream) throws IOException {
        super(() -> stream);
        this.address = address;
        this.socket = socket;
        this.out = new RedisOutputStream(stream.getOutputStream(), 16 * 1024);
        this.in = new ReplyReader(stream.getInputStream());
        this.timeoutMillis = socket.getSoTimeout();
    }

    /** Runs Jedis's handshake, which may settle for less than the protocol that the client wants. */
    void logIn(JedisClientConfig config, RedisProtocol wanted) {
        loggingIn = true;
        initializeFromClientConfig(config);
        loggingIn = false;
        speaksResp3 = protocol == RedisProtocol.RESP3;
        lacksResp3 = wanted == RedisProtocol.RESP3 && !speaksResp3;
    }

    /** Readies the connection for callers. It calls {@code onStale} when it finds its server frozen or demoted. */
    Wire serve(Runnable onStale) {
        this.onStale = onStale;
        socket.onInterrupt(this::outlastsInterrupt);
        return this;
    }

    /** The rule of {@link Interrupts}, for one wait on the socket. */
    private boolean outlastsInterrupt(int attempt) {
        if (interruptible || timeoutMillis == 0) {
            return false;
        }
        if (attempt == 0) {
            interruptedAt = System.nanoTime();
            return true; // A prompt reply saves the connection.
        }
        return !Thread.currentThread().isVirtual()
                || (owesWrite && System.nanoTime() - interruptedAt < Interrupts.GRACE_NANOS);
    }

    /** Whether the client's decoders expect RESP3, which this server does not have. */
    boolean lacksResp3() {
        return lacksResp3;
    }

    /** Learns what CLIENT UNBLOCK needs, as far as the server will tell. */
    void identify() {
        id = ask(Command.CLIENT, "ID") instanceof Long number ? number : NO_ID;
        askServerId();
    }

    void askServerId() {
        if (serverId == null && ask(Command.INFO, "server") instanceof byte[] info) {
            String facts = new String(info, US_ASCII);
            standalone = facts.contains("_mode:standalone");
            predatesRedis7 = BEFORE_7.matcher(facts).find();
            Matcher line = RUN_ID.matcher(facts);
            serverId = line.find() ? line.group(1) : null;
        }
    }

    /** One round trip, on a connection that owes no reply. */
    @Nullable
    Object ask(Command command, String... arguments) {
        busy = true;
        sendCommand(command, arguments);
        flush();
        Object reply = read();
        busy = false;
        return reply;
    }

    /** The number by which its server knows this connection. */
    long id() {
        return id;
    }

    /** What tells this run of this server from any other, if it has been asked and would say. */
    @Nullable
    String serverId() {
        return serverId;
    }

    /** Whether the server, when asked for its id, said that it is no part of a cluster. */
    boolean isStandalone() {
        return standalone;
    }

    boolean predatesRedis7() {
        return predatesRedis7;
    }

    long bytesRead() {
        return in.position();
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

    /** The connection may have another user from here on, with other rights. */
    void doubtMulti() {
        acceptsMulti = false;
    }

    boolean acceptsMulti() {
        return acceptsMulti;
    }

    /** Changes protocol ahead of the next command, in the same round trip, if the server has both. */
    void speak(RedisProtocol wanted) {
        if (speaksResp3 && protocol != wanted) {
            sendCommand(Command.HELLO, wanted.version());
            protocol = wanted;
            switchingProtocol = true;
        }
    }

    /** Whether the server has neither hung up nor sent anything unasked. It takes no round trip. */
    boolean isQuiet() {
        return !busy && !in.hasBuffered() && socket.probe() == WatchedSocket.Probe.QUIET;
    }

    /** The next reply, which may be a {@link JedisDataException}. If this throws, discard the connection. */
    @Nullable
    Object read() {
        finishSwitch();
        Object reply = in.next();
        if (isError(reply, "READONLY ")) {
            onStale.run();
        }
        return reply;
    }

    /** Waits for the start of a reply. False if the time passes or the thread is interrupted; neither does harm. */
    boolean awaitReply(int millis) {
        int usual = timeoutMillis;
        setSoTimeout(millis);
        boolean midReply = false;
        interruptible = true;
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
            interruptible = false;
            setSoTimeout(usual);
        }
    }

    /** Reads the reply to a change of protocol, if one is owed. */
    void finishSwitch() {
        if (switchingProtocol) {
            switchingProtocol = false;
            if (in.next() instanceof JedisDataException e) {
                throw new JedisConnectionException("The server refused to change to RESP" + protocol.version(), e);
            }
        }
    }

    /** The error for commands whose replies were lost to this failure. */
    OutcomeUnknownException lost(String commands, Throwable failure) {
        return Interrupts.caused(failure)
                ? new OutcomeUnknownException(commands, Interrupts.REASON, Interrupts.cause())
                : new OutcomeUnknownException(commands, diagnose(failure), failure);
    }

    /** The error for a caller that cannot log in by itself. */
    JedisAccessControlException noLogin() {
        return new JedisAccessControlException(
                "NOAUTH " + address + " asks for a login, and nothing was sent. Set password or user on the builder.");
    }

    /** Says what went wrong. A silent server casts doubt on its other connections too. */
    String diagnose(Throwable failure) {
        if (failure.getCause() instanceof SocketTimeoutException) {
            onStale.run();
            return address + " was silent for " + timeoutMillis + " ms. Check the server, or raise timeout.";
        }
        return "the connection to " + address + " failed: " + failure;
    }

    static boolean isError(@Nullable Object reply, String start) {
        return reply instanceof JedisDataException error
                && String.valueOf(error.getMessage()).startsWith(start);
    }

    static boolean isText(@Nullable Object reply, String text) {
        return reply instanceof byte[] bytes && Arrays.equals(bytes, text.getBytes(US_ASCII));
    }

    @Override
    public void sendCommand(CommandArguments command) {
        if (sentOnlyImports) {
            sentOnlyImports = command.getCommand() == Command.ASKING || CommandKind.of(command) == CommandKind.IMPORT;
        }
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
        // HELLO takes any password where none is set, so a login without HELLO should too.
        if (loggingIn
                && (isError(reply, "ERR AUTH <password> called without any password")
                        || isError(reply, "ERR Client sent AUTH, but no password"))) {
            LOG.log(Level.WARNING, address + " asks for no password, so the one that was given is ignored.");
            return null;
        }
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
