package dev.millpond.net;

import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import dev.millpond.coroutine.Task;
import dev.millpond.pool.internal.TimeZones;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A TCP, UDP or Unix-socket server. I/O threads cut the input into messages, and each message's handler is a
 * coroutine: it may block, and what it starts with {@link Co#go} belongs to the server. It keeps the JVM alive until it
 * is closed.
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
    static final System.Logger LOG = new ServerLog();

    static final Duration DEFAULT_GRACE = Duration.ofSeconds(10);
    private static final long WATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

    private final Engine engine;
    private final EventLoopGroup loops;
    private final List<IoThread> ioThreads = new CopyOnWriteArrayList<>();
    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();
    private final Shutdown shutdown;
    private final Thread exitHook;

    /** Completes when {@code onStart} has ended: with whether it succeeded, or false if it never ran. */
    private final CompletableFuture<Boolean> started = new CompletableFuture<>();

    /** For the starting thread, which an interrupt may take away while {@code onStart} still runs. */
    private CompletableFuture<@Nullable Throwable> onStartEnded = CompletableFuture.completedFuture(null);

    private Server(Settings settings) {
        engine = new Engine(this, settings);
        shutdown = new Shutdown(engine, listeners);
        exitHook = Thread.ofPlatform()
                .name("millpond-server-exit")
                .unstarted(() -> close(Objects.requireNonNull(settings.sigtermGrace())));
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
        TimeZones.load();
        var server = new Server(settings);
        try {
            endpoints.forEach(endpoint -> server.listeners.add(Listener.open(endpoint, server.engine, server.loops)));
            if (settings.sigtermGrace() != null) {
                Runtime.getRuntime().addShutdownHook(server.exitHook);
            }
            server.begin();
        } catch (RuntimeException | Error e) {
            var _ = server.onStartEnded.whenComplete((_, _) -> server.started.complete(false));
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

    private void begin() {
        ServerHandler onStart = engine.settings.onStart();
        if (onStart != null) {
            var returned = new AtomicBoolean(); // A cancelled handler has no failure, but has not succeeded either.
            onStartEnded = run(server -> {
                onStart.handle(server);
                returned.set(true);
            });
            Throwable failure;
            try {
                failure = onStartEnded.get();
            } catch (InterruptedException e) {
                onStartEnded = onStartEnded.whenComplete((late, _) -> report("onStart", late));
                Thread.currentThread().interrupt();
                throw new IllegalStateException("Interrupted while waiting for onStart of " + this, e);
            } catch (ExecutionException e) {
                failure = e.getCause();
            }
            if (failure != null) {
                throw new IllegalStateException("onStart failed for " + this, failure);
            }
            if (!returned.get()) {
                throw new IllegalStateException("onStart was cancelled for " + this);
            }
        }
        listeners.forEach(Listener::startAccepting);
        started.complete(true);
    }

    /** Runs the handler as a coroutine, and completes with its failure or null. */
    private CompletableFuture<@Nullable Throwable> run(@Nullable ServerHandler handler) {
        var ended = new CompletableFuture<@Nullable Throwable>();
        if (handler == null) {
            ended.complete(null);
        } else {
            Task task = engine.handlers.cancelledIfLate(() -> handler.handle(this));
            engine.workers.spawn(() -> ended.complete(engine.supervisor.call(task)));
        }
        return ended;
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

    /** The TCP and Unix connections that are open now, in no order. The list does not follow later changes. */
    public List<Connection> connections() {
        return engine.registry.open();
    }

    /** The open connection with this {@linkplain Connection#id id}. */
    public Optional<Connection> connection(long id) {
        return engine.registry.open(id);
    }

    /** The open connections {@linkplain Connection#bind(long) bound} to this uid, in the order of their binding. */
    public List<Connection> connectionsOf(long uid) {
        return engine.registry.openOf(Uid.of(uid));
    }

    /** The open connections {@linkplain Connection#bind(String) bound} to exactly this text. */
    public List<Connection> connectionsOf(String uid) {
        return engine.registry.openOf(Uid.of(uid));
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
     * Stops accepting, runs {@code onStop}, stops reading and ends the timers. Then it handles the messages already
     * received, waits for background work, delivers the replies and runs {@code onClose}. Whatever is left after {@code
     * grace} is cancelled or aborted. A later call can shorten the grace period, but not lengthen it. Returns when all
     * is done, except to one of this server's own handlers or a coroutine under one, which would be waiting for itself.
     */
    public void close(Duration grace) {
        if (shutdown.request(grace)) {
            Thread.ofPlatform().name("millpond-server-close").daemon(false).start(() -> {
                try {
                    shutDown();
                } finally {
                    closed.complete(true);
                }
            });
        }
        Thread caller = Co.current().map(Coroutine::origin).orElse(Thread.currentThread());
        if (!(caller instanceof IoThread) && !engine.supervisor.ownsCaller()) {
            closed.join();
        }
    }

    private void shutDown() {
        listeners.forEach(Listener::stopAccepting);
        shutdown.drain(started.thenCompose(succeeded -> run(succeeded ? engine.settings.onStop() : null))
                .thenAccept(failure -> report("onStop", failure)));
        var _ = loops.shutdownGracefully(0, Shutdown.AFTER_GRACE_NANOS, TimeUnit.NANOSECONDS);
        engine.workers.stop();
        List<Thread> workers = engine.workers.started();
        shutdown.awaitBriefly(() -> workers.stream().noneMatch(Thread::isAlive)
                && ioThreads.stream().noneMatch(Thread::isAlive));
        try {
            Runtime.getRuntime().removeShutdownHook(exitHook);
        } catch (IllegalStateException exiting) {
            // The hook is running, and waits for this.
        }
    }

    private void report(String handler, @Nullable Throwable failure) {
        if (failure != null) {
            engine.handlers.report(handler + " failed for " + this, failure);
        }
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
