package dev.millpond.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A TCP relay on loopback that misbehaves on command. A <i>flow</i> is one client's connection through it.
 *
 * {@snippet :
 * try (var relay = FaultRelay.to(server)) {
 *     relay.cutAfter("INSERT"); // the server runs it; the client never hears
 *     connect(relay.port());
 * }
 * }
 */
public final class FaultRelay implements AutoCloseable {
    /** Platform threads, so that the relay takes no turns on the scheduler of the code under test. */
    static final ThreadFactory THREADS =
            Thread.ofPlatform().name("fault-relay").daemon().factory();

    final Set<Flow> flows = ConcurrentHashMap.newKeySet();
    final AtomicLong roundTrips = new AtomicLong();
    /** The bytes to cut after, one to a char. */
    final AtomicReference<@Nullable String> trigger = new AtomicReference<>();

    volatile Duration replyDelay = Duration.ZERO;

    private final ServerSocket listener;
    private final Thread acceptor;
    private final AtomicInteger accepted = new AtomicInteger();
    private final AtomicInteger loginsToSwallow = new AtomicInteger();
    private volatile Duration loginDelay = Duration.ZERO;
    private volatile int targetPort;

    private FaultRelay(int targetPort) {
        this.targetPort = targetPort;
        this.listener =
                Unchecked.call(() -> new ServerSocket(0, 4096, Host.address(0).getAddress()));
        this.acceptor = THREADS.newThread(this::accept);
    }

    public static FaultRelay to(ServerProcess server) {
        return to(server.port());
    }

    /** Starts a relay to a port of 127.0.0.1. */
    public static FaultRelay to(int port) {
        var relay = new FaultRelay(port);
        relay.acceptor.start();
        return relay;
    }

    /** Always 127.0.0.1. */
    public String host() {
        return Host.LOOPBACK;
    }

    public int port() {
        return listener.getLocalPort();
    }

    public InetSocketAddress address() {
        return Host.address(port());
    }

    /** Makes every reply arrive this much later, like a distant server. Replies in flight do not delay each other. */
    public void delay(Duration delay) {
        replyDelay = delay;
    }

    /** Makes each new flow wait this long before it reaches the server. */
    public void delayLogins(Duration delay) {
        loginDelay = delay;
    }

    /** Accepts the next {@code count} flows and never answers them. They stay open until their clients close them. */
    public void swallowLogins(int count) {
        loginsToSwallow.set(count);
    }

    /** Makes the present flows pass nothing either way, not even a close, until {@link #thaw}. New flows pass. */
    public void freeze() {
        flows.forEach(Flow::freeze);
    }

    /** Delivers what frozen flows held back, and lets them go on. */
    public void thaw() {
        flows.forEach(Flow::thaw);
    }

    /** As {@link #cutAfter(byte[])}, for text in UTF-8. */
    public void cutAfter(String text) {
        cutAfter(text.getBytes(UTF_8));
    }

    /**
     * Delivers the next request that contains these bytes, then cuts its flow when the server starts to reply. So the
     * request takes effect and its reply is lost. This happens once, and cannot see through TLS.
     */
    public void cutAfter(byte[] bytes) {
        trigger.set(new String(bytes, ISO_8859_1));
    }

    /** Whether a {@link #cutAfter} still waits for its request. */
    public boolean isCutPending() {
        return trigger.get() != null;
    }

    /** Closes both ends of every flow. New flows pass. */
    public void cutAll() {
        flows.forEach(Flow::cut);
    }

    public void switchTo(ServerProcess server) {
        switchTo(server.port());
    }

    /** Sends new flows to another port of 127.0.0.1. The present ones stay where they are. */
    public void switchTo(int port) {
        targetPort = port;
    }

    /** How many flows there have been. */
    public int acceptedFlows() {
        return accepted.get();
    }

    /** How many flows neither their client nor the relay has closed. */
    public int openFlows() {
        return (int) flows.stream().filter(Flow::isClientConnected).count();
    }

    /**
     * How often, over all flows, a client has started to get a reply to something new. With a {@link #delay}, requests
     * that were sent one behind the other count once.
     */
    public long roundTrips() {
        return roundTrips.get();
    }

    @Override
    public void close() {
        Unchecked.perform(listener::close);
        Unchecked.await("the relay to stop", () -> !acceptor.isAlive());
        cutAll();
    }

    private void accept() {
        try {
            while (true) {
                var flow = new Flow(this, listener.accept());
                flows.add(flow);
                boolean swallowed = loginsToSwallow.getAndUpdate(left -> Math.max(0, left - 1)) > 0;
                Duration delay = loginDelay;
                int port = targetPort;
                accepted.incrementAndGet();
                THREADS.newThread(swallowed ? flow::swallow : () -> flow.relay(delay, port))
                        .start();
            }
        } catch (IOException e) {
            if (!listener.isClosed()) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
