package dev.millpond.pool;

import java.util.concurrent.TimeUnit;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;

/** Tells Flight Recorder of a pool's troubles. Loaded only once the recorder has been started. */
final class FlightEvents implements PoolListener {
    /** The threshold that the JDK's default settings give to parking and to monitors. */
    private static final long SLOW = TimeUnit.MILLISECONDS.toNanos(20);

    private final String pool;

    private FlightEvents(String pool) {
        this.pool = pool;
    }

    /** Typed as the interface, so that verifying the caller does not load this class. */
    static PoolListener of(String pool) {
        return new FlightEvents(pool);
    }

    @Override
    public void waited(long waitNanos) {
        if (waitNanos >= SLOW) {
            commit(new SlowWait(), waitNanos);
        }
    }

    @Override
    public void timedOut(long waitNanos) {
        commit(new Timeout(), waitNanos);
    }

    @Override
    public void replaced(long waitNanos) {
        commit(new Reconnect(), waitNanos);
    }

    @Override
    public void openFailed(Throwable failure) {
        var event = new OpenFailed();
        event.pool = pool;
        // Not the message: recordings get passed around, and an opener's message may hold a secret.
        event.failure = failure.getClass().getName();
        event.commit();
    }

    @Override
    public void closed(CloseReason reason) {
        if (reason == CloseReason.DISCARDED || reason == CloseReason.UNHEALTHY || reason == CloseReason.RECLAIMED) {
            var event = new Lost();
            event.pool = pool;
            event.reason = reason.name();
            event.commit();
        }
    }

    private void commit(WaitEvent event, long waitNanos) {
        event.pool = pool;
        event.waited = waitNanos;
        event.commit();
    }

    @Category("Millpond")
    abstract static class PoolEvent extends Event {
        @Label("Pool")
        String pool = "";
    }

    abstract static class WaitEvent extends PoolEvent {
        @Label("Waited")
        @Timespan
        long waited;
    }

    @Name("dev.millpond.SlowWait")
    @Label("Slow Wait")
    @Description("A caller was served after 20 ms or more")
    static final class SlowWait extends WaitEvent {}

    @Name("dev.millpond.Timeout")
    @Label("Timeout")
    @Description("A caller's wait ran out")
    static final class Timeout extends WaitEvent {}

    @Name("dev.millpond.Reconnect")
    @Label("Reconnect")
    @Description("A holder found its resource dead, and got another")
    static final class Reconnect extends WaitEvent {}

    @Name("dev.millpond.Lost")
    @Label("Resource Lost")
    @Description("A resource was discarded, failed a check or was reclaimed")
    @StackTrace(false)
    static final class Lost extends PoolEvent {
        @Label("Reason")
        String reason = "";
    }

    @Name("dev.millpond.OpenFailed")
    @Label("Open Failed")
    @Description("An attempt to open a resource failed")
    @StackTrace(false)
    static final class OpenFailed extends PoolEvent {
        @Label("Failure")
        String failure = "";
    }
}
