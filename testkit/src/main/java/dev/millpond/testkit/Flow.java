package dev.millpond.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** One client's connection through a {@link FaultRelay}. */
final class Flow {
    private static final int CHUNK = 32 * 1024;

    private final FaultRelay relay;
    private final Socket client;
    private final Socket server = new Socket();
    private final AtomicBoolean requestUnanswered = new AtomicBoolean();
    private volatile CountDownLatch thawed = new CountDownLatch(0);
    private volatile boolean cutAtReply;
    private volatile boolean clientConnected = true;

    Flow(FaultRelay relay, Socket client) {
        this.relay = relay;
        this.client = client;
    }

    boolean isClientConnected() {
        return clientConnected;
    }

    synchronized void freeze() {
        if (thawed.getCount() == 0) {
            thawed = new CountDownLatch(1);
        }
    }

    void thaw() {
        thawed.countDown();
    }

    void cut() {
        relay.flows.remove(this);
        Unchecked.perform(client::close);
        Unchecked.perform(server::close);
        thaw();
    }

    void swallow() {
        cutOnFailure(() -> client.getInputStream().transferTo(OutputStream.nullOutputStream()));
        cut();
    }

    void relay(Duration loginDelay, int port) {
        cutOnFailure(() -> {
            Thread.sleep(loginDelay);
            client.setTcpNoDelay(true);
            server.setTcpNoDelay(true);
            server.connect(Host.address(port));
            FaultRelay.THREADS.newThread(this::relayReplies).start();
            relayRequests();
        });
    }

    private void relayRequests() {
        var outlet = new Outlet(server);
        byte[] buffer = new byte[CHUNK];
        String seen = "";
        for (int length; (length = read(client, buffer)) >= 0; ) {
            String trigger = relay.trigger.get();
            if (trigger == null) {
                seen = "";
            } else {
                // The end of the last chunk is kept, because the bytes may be split between two.
                seen = seen.substring(Math.max(0, seen.length() - trigger.length() + 1))
                        + new String(buffer, 0, length, ISO_8859_1);
                if (seen.contains(trigger) && relay.trigger.compareAndSet(trigger, null)) {
                    cutAtReply = true;
                }
            }
            requestUnanswered.set(true);
            outlet.send(Arrays.copyOf(buffer, length), Duration.ZERO);
        }
        clientConnected = false;
        outlet.finish();
    }

    private void relayReplies() {
        var outlet = new Outlet(client);
        byte[] buffer = new byte[CHUNK];
        for (int length; (length = read(server, buffer)) >= 0 && !cutAtReply; ) {
            outlet.send(Arrays.copyOf(buffer, length), relay.replyDelay);
        }
        outlet.finish();
    }

    /** A reset ends the stream as a close does. */
    private static int read(Socket socket, byte[] buffer) {
        try {
            return socket.getInputStream().read(buffer);
        } catch (IOException e) {
            return -1;
        }
    }

    private void cutOnFailure(Unchecked.Action action) {
        try {
            action.run();
        } catch (Exception e) {
            cut();
        }
    }

    /**
     * Writes to one end, in order. From the first write that must wait, all go through a queue, so that the reading
     * thread goes on reading and notices a close.
     */
    private final class Outlet {
        private final Socket socket;
        private @Nullable ExecutorService queue;

        Outlet(Socket socket) {
            this.socket = socket;
        }

        void send(byte[] bytes, Duration delay) {
            inOrder(delay, () -> {
                if (socket.equals(client) && requestUnanswered.getAndSet(false)) {
                    relay.roundTrips.incrementAndGet();
                }
                socket.getOutputStream().write(bytes);
            });
        }

        void finish() {
            inOrder(Duration.ZERO, Flow.this::cut);
            if (queue != null) {
                queue.shutdown();
            }
        }

        private void inOrder(Duration delay, Unchecked.Action action) {
            if (queue == null) {
                if (delay.isZero() && thawed.getCount() == 0) {
                    cutOnFailure(action);
                    return;
                }
                queue = Executors.newSingleThreadExecutor(FaultRelay.THREADS);
            }
            long due = System.nanoTime() + delay.toNanos();
            queue.execute(() -> cutOnFailure(() -> {
                TimeUnit.NANOSECONDS.sleep(due - System.nanoTime());
                thawed.await();
                action.run();
            }));
        }
    }
}
