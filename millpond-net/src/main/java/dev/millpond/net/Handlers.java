package dev.millpond.net;

import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Coroutine;
import dev.millpond.coroutine.Task;
import java.lang.System.Logger.Level;
import java.util.Objects;

/** Calls the application's code, so that nothing it throws or leaves behind reaches beyond its own connection. */
final class Handlers {
    private final Engine engine;
    private final Settings settings;

    Handlers(Engine engine) {
        this.engine = engine;
        settings = engine.settings;
    }

    void connect(ServerConnection connection) {
        if (settings.onConnect() instanceof ConnectionHandler handler) {
            run("onConnect", connection, cancelledIfLate(() -> {
                awaitShorterLine();
                handler.handle(connection);
            }));
        }
    }

    void close(ServerConnection connection) {
        if (settings.onClose() instanceof ConnectionHandler handler) {
            run("onClose", connection, () -> handler.handle(connection));
        }
    }

    /** A call that begins after the grace period has missed the cancellation, and would hold up the close. */
    Task cancelledIfLate(Task task) {
        return () -> {
            if (engine.isAborting()) {
                Co.current().ifPresent(Coroutine::cancel);
            }
            task.run();
        };
    }

    void receive(ServerConnection connection, byte[] message) {
        run("onReceive", connection, () -> {
            if (!engine.isAborting()) { // Asked inside the call, which an abort from now on cancels.
                awaitShorterLine();
                settings.onReceive().handle(connection, message);
            }
        });
    }

    private void awaitShorterLine() throws InterruptedException {
        if (!(Thread.currentThread() instanceof IoThread)) {
            engine.budget.awaitShorterLine();
        }
    }

    /** The worker that the dispatch function chooses, or {@link Dispatch#DISCARD}. */
    int dispatch(ServerConnection connection, byte[] message) {
        int[] chosen = {Dispatch.DISCARD};
        run("The dispatch function", connection, () -> {
            int id = Objects.requireNonNull(settings.dispatch().function).applyAsInt(connection, message);
            chosen[0] = Checks.between("The dispatch function's result", id, Dispatch.DISCARD, settings.workers() - 1);
        });
        return chosen[0];
    }

    void report(String what, Throwable failure) {
        engine.counters.handlerFailures.increment();
        Server.LOG.log(Level.ERROR, what, failure);
    }

    private void run(String name, ServerConnection connection, Task task) {
        try {
            Throwable failure =
                    Thread.currentThread() instanceof IoThread io ? io.call(name, task) : engine.supervisor.call(task);
            if (failure != null) {
                report(name + " failed for " + connection, failure);
                connection.close(CloseReason.HANDLER_FAILED);
            }
        } catch (RuntimeException | Error unreportable) {
            // Out of memory, say, or a logger that throws. The thread must live on: connections wait for it.
            connection.close(CloseReason.HANDLER_FAILED);
        }
    }
}
