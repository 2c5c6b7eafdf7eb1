package dev.millpond.net;

import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;

/**
 * A TCP, UDP or Unix-socket server. I/O threads cut the input into messages and {@linkplain Dispatch dispatch} each to
 * a {@link Worker}, where its handler may block. It keeps the JVM alive until it is closed.
 *
 * {@snippet :
 * Server server = Server.builder()
 *         .bind("127.0.0.1", 9501)
 *         .framing(Framing.delimiter("\r\n"))
 *         .onReceive((connection, message) -> connection.sendFrame(message))
 *         .start();
 * }
 */
public final class Server implements AutoCloseable {
    static final System.Logger LOG = System.getLogger(Server.class.getName());

    private static final Duration DEFAULT_GRACE = Duration.ofSeconds(10);
    private static final long AFTER_GRACE_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long WATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long NEVER = Long.MAX_VALUE;

    private final Engine engine;
    private final EventLoopGroup loops;
    private final List<IoThread> ioThreads = new CopyOnWriteArrayList<>();
    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();
    private final long startedAt = System.nanoTime();

    /** The {@link #age} at which the shortest grace period so far ends. */
    private final AtomicLong abortAt = new AtomicLong(NEVER);

    private Server(Settings settings) {
        engine = new Engine(settings);
        var ids = new AtomicInteger();
        ThreadFactory threads = loop -> newIoThread(ids.getAndIncrement(), loop);
        loops = new MultiThreadIoEventLoopGroup(settings.ioThreads(), threads, NioIoHandler.newFactory());
        loops.forEach(loop -> loop.execute(() -> ((IoThread) Thread.currentThread()).wakeups = new Wakeups(loop)));
    }

    /** A builder with the default settings. Only {@code onReceive} must be set. */
    public static ServerBuilder builder() {
        return new ServerBuilder();
    }

    static Server start(Settings settings, List<Endpoint> endpoints) {
        var server = new Server(settings);
        try {
            endpoints.forEach(endpoint -> server.listeners.add(Listener.open(endpoint, server.engine, server.loops)));
        } catch (RuntimeException e) {
            server.close(Duration.ZERO);
            throw e;
        }
        Dispatch.Mode mode = settings.dispatch().mode;
        if (mode == Dispatch.Mode.INLINE || mode == Dispatch.Mode.FUNCTION) {
            // A platform thread, because the report matters most when things are stuck.
            Thread.ofPlatform().name("millpond-io-watch").daemon().start(server::watchIoThreads);
        }
        return server;
    }

    /** The bound addresses, in the order of the builder's calls. */
    public List<SocketAddress> addresses() {
        return listeners.stream().map(Listener::address).toList();
    }

    /** The port of the first TCP or UDP address: the way to learn it after binding to port 0. */
    public int port() {
        for (SocketAddress address : addresses()) {
            if (address instanceof InetSocketAddress inet) {
                return inet.getPort();
            }
        }
        throw new IllegalStateException("The server has no port; it listens on " + addresses());
    }

    /** The counters as they are now. */
    public ServerStats stats() {
        return engine.counters.snapshot(engine.connections());
    }

    /** Closes with a grace period of 10 seconds. */
    @Override
    public void close() {
        close(DEFAULT_GRACE);
    }

    /**
     * Stops accepting and reading, handles the messages already received, delivers their replies and runs {@code
     * onClose}. Whatever is left after {@code grace} is aborted, and its handlers are interrupted. A later call can
     * shorten the grace period, but not lengthen it. Returns when all is done, except to one of this server's own
     * handlers or a coroutine under one, which would be waiting for itself.
     */
    public void close(Duration grace) {
        if (abortAt.getAndAccumulate(age() + Checks.nanos(grace), Math::min) == NEVER) {
            Thread.ofPlatform().name("millpond-server-close").daemon(false).start(() -> {
                try {
                    shutDown();
                } finally {
                    closed.complete(true);
                }
            });
        }
        Thread caller = Co.current().map(Coroutine::origin).orElse(Thread.currentThread());
        if (!(caller instanceof IoThread) && !engine.workers.started().contains(caller)) {
            closed.join();
        }
    }

    private void shutDown() {
        listeners.forEach(Listener::stopAccepting);
        engine.stop();
        if (!await(this::isDrained, abortAt::get)) {
            engine.abort();
            if (!awaitBriefly(this::isDrained)) {
                LOG.log(Level.WARNING, "Closing " + this + " without the handlers that ignored their interrupt");
            }
        }
        var _ = loops.shutdownGracefully(0, AFTER_GRACE_NANOS, TimeUnit.NANOSECONDS);
        engine.workers.stop();
        List<Thread> workers = engine.workers.started();
        awaitBriefly(() -> workers.stream().noneMatch(Thread::isAlive)
                && ioThreads.stream().noneMatch(Thread::isAlive));
    }

    private boolean isDrained() {
        return engine.connections() == 0 && listeners.stream().allMatch(Listener::isIdle);
    }

    private long age() {
        return System.nanoTime() - startedAt;
    }

    private boolean awaitBriefly(BooleanSupplier condition) {
        long end = age() + AFTER_GRACE_NANOS;
        return await(condition, () -> end);
    }

    /** Polls, so that the paths which every message takes need not know about shutting down. */
    private boolean await(BooleanSupplier condition, LongSupplier endAge) {
        while (!condition.getAsBoolean()) {
            if (age() >= endAge.getAsLong()) {
                return false;
            }
            LockSupport.parkNanos(POLL_NANOS);
        }
        return true;
    }

    private IoThread newIoThread(int id, Runnable loop) {
        boolean isWorker = engine.settings.dispatch().mode == Dispatch.Mode.INLINE;
        var thread = new IoThread(isWorker ? () -> engine.workers.newWorker(id).live(loop) : loop, "millpond-io-" + id);
        ioThreads.add(thread);
        return thread;
    }

    private void watchIoThreads() {
        while (!closed.isDone()) {
            LockSupport.parkNanos(WATCH_NANOS);
            ioThreads.forEach(IoThread::reportIfBlocked);
        }
    }

    @Override
    public String toString() {
        return "server on " + addresses();
    }
}
