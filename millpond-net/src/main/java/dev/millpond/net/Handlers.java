package dev.millpond.net;

import java.lang.System.Logger.Level;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Calls the application's code, so that nothing it throws or leaves behind reaches beyond its own connection. */
final class Handlers {
    private final Settings settings;
    private final Counters counters;

    Handlers(Settings settings, Counters counters) {
        this.settings = settings;
        this.counters = counters;
    }

    void connect(Connection connection) {
        call("onConnect", settings.onConnect(), connection);
    }

    void close(Connection connection) {
        call("onClose", settings.onClose(), connection);
    }

    void receive(Connection connection, byte[] message) {
        enter("onReceive");
        try {
            settings.onReceive().handle(connection, message);
        } catch (Throwable e) {
            fail("onReceive", connection, e);
        } finally {
            leave();
        }
    }

    /** The worker that the dispatch function chooses, or {@link Dispatch#DISCARD}. */
    int dispatch(Connection connection, byte[] message) {
        enter("The dispatch function");
        try {
            int id = Objects.requireNonNull(settings.dispatch().function).applyAsInt(connection, message);
            return Checks.between("The dispatch function's result", id, Dispatch.DISCARD, settings.workers() - 1);
        } catch (Throwable e) {
            fail("The dispatch function", connection, e);
            return Dispatch.DISCARD;
        } finally {
            leave();
        }
    }

    private void call(String name, @Nullable ConnectionHandler handler, Connection connection) {
        if (handler == null) {
            return;
        }
        enter(name);
        try {
            handler.handle(connection);
        } catch (Throwable e) {
            fail(name, connection, e);
        } finally {
            leave();
        }
    }

    private void fail(String name, Connection connection, Throwable failure) {
        counters.handlerFailures.increment();
        Server.LOG.log(Level.ERROR, name + " failed for " + connection, failure);
        connection.close();
    }

    private static void enter(String name) {
        if (Thread.currentThread() instanceof IoThread thread) {
            thread.enter(name);
        }
    }

    private static void leave() {
        if (Thread.currentThread() instanceof IoThread thread) {
            thread.leave();
        }
        Thread.interrupted(); // One handler's interrupt must not cancel the next client's.
    }
}
