package dev.millpond.net;

import dev.millpond.coroutine.Task;
import java.lang.System.Logger.Level;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Calls the application's code, so that nothing it throws or leaves behind reaches beyond its own connection. */
final class Handlers {
    private final Engine engine;
    private final Settings settings;

    Handlers(Engine engine) {
        this.engine = engine;
        settings = engine.settings;
    }

    void connect(ServerConnection connection) {
        call("onConnect", settings.onConnect(), connection);
    }

    void close(ServerConnection connection) {
        call("onClose", settings.onClose(), connection);
    }

    void receive(ServerConnection connection, byte[] message) {
        run("onReceive", connection, () -> {
            if (!engine.isAborting()) { // Asked inside the call, which an abort from now on cancels.
                settings.onReceive().handle(connection, message);
            }
        });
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

    private void call(String name, @Nullable ConnectionHandler handler, ServerConnection connection) {
        if (handler != null) {
            run(name, connection, () -> handler.handle(connection));
        }
    }

    private void run(String name, ServerConnection connection, Task task) {
        Throwable failure =
                Thread.currentThread() instanceof IoThread io ? io.call(name, task) : engine.supervisor.call(task);
        if (failure != null) {
            report(name + " failed for " + connection, failure);
            connection.close(CloseReason.HANDLER_FAILED);
        }
    }
}
