package dev.millpond.net;

import io.netty.channel.Channel;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.timeout.IdleStateHandler;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** What all the connections of one server share, and the admission of new ones. */
final class Engine {
    final Settings settings;
    final Counters counters = new Counters();
    final Handlers handlers;
    final Workers workers;

    private final AtomicLong ids = new AtomicLong();
    private final AtomicInteger places = new AtomicInteger();
    private final Set<Pump> pumps = ConcurrentHashMap.newKeySet();
    private volatile boolean stopping;
    private volatile boolean aborting;

    Engine(Settings settings) {
        this.settings = settings;
        handlers = new Handlers(settings, counters);
        workers = new Workers(settings, handlers);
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
        pumps.add(pump);
        channel.pipeline().addLast(pump);
        if (settings.tls() != null) {
            channel.pipeline().addFirst(new SslHandler(settings.tls().apply(channel.alloc())));
        }
    }

    void release(Pump pump) {
        pumps.remove(pump);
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
        pumps.forEach(Pump::signal);
    }

    /** Drops what is still queued, resets every connection and interrupts the handlers. */
    void abort() {
        aborting = true;
        pumps.forEach(Pump::abort);
        workers.started().forEach(Thread::interrupt);
    }

    boolean isStopping() {
        return stopping;
    }

    boolean isAborting() {
        return aborting;
    }
}
