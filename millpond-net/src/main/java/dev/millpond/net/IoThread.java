package dev.millpond.net;

import dev.millpond.coroutine.Task;
import io.netty.util.concurrent.FastThreadLocalThread;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A thread that runs an event loop, and shows an observer which handler it is in, at the price of two plain stores. */
final class IoThread extends FastThreadLocalThread {
    private static final long REPORT_INTERVAL = TimeUnit.MINUTES.toNanos(1);

    /** Odd while a handler runs. Only this thread writes it, and doing so publishes {@link #handler}. */
    private final AtomicLong calls = new AtomicLong();

    private String handler = "";

    /** Set by the loop's first task. */
    @Nullable
    Wakeups wakeups;

    /** For {@link #isWritable}. Opened ahead of need, since closing sockets matters most when descriptors run out. */
    private @Nullable Selector probe;

    // The observer's own.
    private long callsLastSeen;
    private final Map<String, Long> reportedAt = new HashMap<>();

    IoThread(Runnable loop, String name) {
        super(loop, name);
        setDaemon(false); // A running server keeps the JVM alive, whoever started it.
    }

    @Override
    public void run() {
        try {
            probe();
        } catch (IOException e) {
            // Its first use tries again.
        }
        try {
            super.run();
        } finally {
            closeProbe();
        }
    }

    /** Asks the kernel, without writing. Only this thread calls it. */
    boolean isWritable(SelectableChannel socket) throws IOException {
        Selector selector = probe();
        SelectionKey key = socket.register(selector, SelectionKey.OP_WRITE);
        try {
            return selector.selectNow(_ -> {}) > 0;
        } finally {
            key.cancel();
            selector.selectNow(); // Until a selection forgets the key, the socket could not close.
        }
    }

    private Selector probe() throws IOException {
        if (probe == null) {
            probe = Selector.open();
        }
        return probe;
    }

    private void closeProbe() {
        try {
            if (probe != null) {
                probe.close();
            }
        } catch (IOException e) {
            // Nothing is left to do with a selector that will not close.
        }
    }

    /** Runs the application's code on this thread, and returns what it threw. */
    @Nullable
    Throwable call(String name, Task task) {
        handler = name;
        calls.setRelease(calls.getPlain() + 1);
        try {
            task.run();
            return null;
        } catch (Throwable e) {
            return e;
        } finally {
            calls.setRelease(calls.getPlain() + 1);
            Thread.interrupted(); // One handler's interrupt must not cancel the next client's.
        }
    }

    /** Runs something that starts or wakes a virtual thread: now, or on an I/O thread at the end of its round. */
    static void wake(Runnable wakeup) {
        if (currentThread() instanceof IoThread io && io.wakeups != null) {
            io.wakeups.add(wakeup);
        } else {
            wakeup.run();
        }
    }

    /** Called at intervals by one observer. A handler blocks if it is found parked, or in one call twice running. */
    void reportIfBlocked() {
        long call = calls.getAcquire();
        boolean stuck = call == callsLastSeen;
        callsLastSeen = call;
        String name = handler;
        State state = getState();
        if (call % 2 == 0 || !(stuck || state == State.WAITING || state == State.TIMED_WAITING)) {
            return;
        }
        Long last = reportedAt.get(name);
        if (last != null && System.nanoTime() - last < REPORT_INTERVAL) {
            return;
        }
        StackTraceElement[] stack = getStackTrace();
        if (calls.getAcquire() == call) {
            reportedAt.put(name, System.nanoTime());
            Server.LOG.log(
                    Level.WARNING,
                    name + " is blocking " + getName() + ", and so every connection on that thread. Code that blocks"
                            + " needs another Dispatch mode. It is"
                            + Arrays.stream(stack)
                                    .map(frame -> "\n\tat " + frame)
                                    .collect(Collectors.joining()));
        }
    }
}
