package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import jdk.jfr.FlightRecorder;

/** A pool's listeners, kept from harming it. */
final class Listeners {
    static final System.Logger LOG = System.getLogger("dev.millpond.pool");

    /** A runtime made with jlink may lack it. */
    private static final boolean HAS_RECORDER =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    private final List<PoolListener> all = new CopyOnWriteArrayList<>();
    private final AtomicBoolean recorded = new AtomicBoolean();
    private final String pool;
    private volatile boolean timeLoans;

    Listeners(String pool) {
        this.pool = pool;
    }

    /** Joins Flight Recorder if it has been started. Called only where the thread has time to spare. */
    void noticeRecorder() {
        if (HAS_RECORDER && FlightRecorder.isInitialized() && !recorded.get() && !recorded.getAndSet(true)) {
            all.add(FlightEvents.of(pool));
        }
    }

    void add(PoolListener listener) {
        all.add(listener);
        timeLoans = all.stream().anyMatch(PoolListener::timesEveryLoan);
    }

    void remove(PoolListener listener) {
        all.remove(listener);
        timeLoans = all.stream().anyMatch(PoolListener::timesEveryLoan);
    }

    boolean timeLoans() {
        return timeLoans;
    }

    boolean isEmpty() {
        return all.isEmpty();
    }

    void tell(Consumer<PoolListener> event) {
        noticeRecorder();
        tell((listener, _) -> event.accept(listener), 0);
    }

    void tell(ObjLongConsumer<PoolListener> event, long nanos) {
        for (PoolListener listener : all) {
            try {
                event.accept(listener, nanos);
            } catch (RuntimeException | Error e) {
                LOG.log(
                        Level.WARNING,
                        "A pool listener failed: " + listener.getClass().getName(),
                        e);
            }
        }
    }
}
