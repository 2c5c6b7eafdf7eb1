package dev.millpond.net;

import java.lang.System.Logger.Level;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * The worker that runs a handler: one virtual thread that handles one message at a time, so its state needs no locks.
 * A server has workers only if {@link ServerBuilder#workers} says so. Under {@link Dispatch#INLINE} each I/O thread
 * counts as one.
 *
 * {@snippet :
 * Server.builder()
 *         .workerState(id -> new StringBuilder())
 *         .onReceive((connection, message) -> {
 *             StringBuilder scratch = Worker.current().state(StringBuilder.class);
 *         });
 * }
 */
public final class Worker {
    private static final ScopedValue<Worker> CURRENT = ScopedValue.newInstance();

    private final int id;
    private final @Nullable IntFunction<?> stateFactory;
    private @Nullable Object state;

    Worker(int id, @Nullable IntFunction<?> stateFactory) {
        this.id = id;
        this.stateFactory = stateFactory;
    }

    /**
     * The calling handler's worker.
     *
     * @throws IllegalStateException on any other thread, including a coroutine that a handler started
     */
    public static Worker current() {
        if (!CURRENT.isBound()) {
            throw new IllegalStateException(
                    "Worker.current() works only on the thread that runs a handler on a worker, not on "
                            + Thread.currentThread()
                            + "; set workers(n) on the server's builder, and call it before starting a coroutine");
        }
        return CURRENT.get();
    }

    /** From 0 to one less than the worker count. */
    public int id() {
        return id;
    }

    /** This worker's own object, which {@link ServerBuilder#workerState} makes on first use. */
    public <T> T state(Class<T> type) {
        if (state == null) {
            if (stateFactory == null) {
                throw new IllegalStateException("Workers have no state; set workerState on the server's builder");
            }
            state = stateFactory.apply(id);
        }
        return type.cast(state);
    }

    /** Makes the calling thread this worker for as long as {@code life} runs, then closes the state. */
    void live(Runnable life) {
        ScopedValue.where(CURRENT, this).run(life);
        if (state instanceof AutoCloseable closeable) {
            try {
                closeable.close();
            } catch (Exception e) {
                Server.LOG.log(Level.WARNING, "Closing the state of worker " + id + " failed", e);
            }
        }
    }

    @Override
    public String toString() {
        return "worker " + id;
    }
}
