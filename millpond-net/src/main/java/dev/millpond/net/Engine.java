package dev.millpond.net;

import dev.millpond.coroutine.Supervisor;
import io.netty.channel.Channel;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.timeout.IdleStateHandler;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** What all the connections of one server share, and the admission of new ones. */
final class Engine {
    final Server server;
    final Settings settings;
    final Counters counters = new Counters();
    final Registry registry = new Registry();
    final SendBudget budget;
    final Handlers handlers;
    final Supervisor supervisor;
    final Workers workers;

    private final AtomicLong ids = new AtomicLong();
    private final AtomicInteger places = new AtomicInteger();
    private volatile boolean stopping;
    private volatile boolean aborting;

    // While it stops, the server holds connections open for the replies of background work.
    private final AtomicBoolean anyHeld = new AtomicBoolean();
    private volatile boolean holdsNoLonger;

    Engine(Server server, Settings settings) {
        this.server = server;
        this.settings = settings;
        budget = new SendBudget(settings.totalSendBuffer(), settings.dispatch().mode != Dispatch.Mode.INLINE);
        handlers = new Handlers(this);
        supervisor = new Supervisor(failure -> handlers.report("A coroutine of " + server + " failed", failure));
        workers = new Workers(settings, handlers, supervisor);
    }

    /** Sets up an accepted socket, or closes it if the server is full. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nothing more can be done for a socket that fails to close.
    void admit(Channel channel) {
        int limit = settings.maximumConnections();
        if (stopping || places.getAndUpdate(taken -> Math.min(taken + 1, limit)) == limit) {
            counters.refused.increment();
            channel.close();
            return;
        }
        counters.accepted.increment();
        IdleStateHandler idleClock = null;
        if (settings.idleTimeoutNanos() > 0) {
            idleClock = new IdleStateHandler(settings.idleTimeoutNanos(), 0, 0, TimeUnit.NANOSECONDS);
            channel.pipeline().addLast(idleClock);
        }
        var pump = new Pump(this, channel, nextId(), idleClock);
        registry.add(pump.connection);
        channel.pipeline().addLast(pump);
        if (settings.tls() != null) {
            channel.pipeline().addFirst(new SslHandler(settings.tls().apply(channel.alloc())));
        }
    }

    void release(StreamConnection connection) {
        registry.remove(connection);
        places.decrementAndGet();
    }

    long nextId() {
        return ids.incrementAndGet();
    }

    int connections() {
        return places.get();
    }

    /** Ends the input of every connection. */
    void stop() {
        stopping = true;
        registry.all().forEach(StreamConnection::signal);
    }

    /** Whether a connection that only the stop would close must stay open for now. It is signalled when that ends. */
    boolean holdsConnections() {
        boolean holds = !holdsNoLonger && supervisor.size() > 0;
        if (holds) {
            anyHeld.set(true);
        }
        return holds;
    }

    /** Called at intervals while the server stops. */
    void releaseHeldConnections(boolean forGood) {
        holdsNoLonger = forGood;
        if ((forGood || supervisor.size() == 0) && anyHeld.getAndSet(false)) {
            registry.all().forEach(StreamConnection::signal);
        }
    }

    /** Cancels the handlers and their work, drops what is still queued and resets every connection. */
    void abort() {
        aborting = true;
        supervisor.cancel(); // First, so that it spares the onClose handlers which the resets set off.
        registry.all().forEach(connection -> connection.abort(CloseReason.SERVER_CLOSED));
    }

    boolean isStopping() {
        return stopping;
    }

    boolean isAborting() {
        return aborting;
    }
}
