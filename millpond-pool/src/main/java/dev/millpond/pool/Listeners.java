package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;
import jdk.jfr.FlightRecorder;

/** A pool's listeners and its log, kept from harming it. */
final class Listeners {
    static final System.Logger LOG = System.getLogger("dev.millpond.pool");

    /** A runtime made with jlink may lack it. */
    private static final boolean HAS_RECORDER =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    private final List<PoolListener> all = new CopyOnWriteArrayList<>();
    private final List<PoolListener> timingLoans = new CopyOnWriteArrayList<>();
    private final AtomicBoolean recorded = new AtomicBoolean();
    private final String pool;
    private final PoolThreads threads;
    private volatile boolean poolClosed;

    Listeners(String pool, PoolThreads threads) {
        this.pool = pool;
        this.threads = threads;
    }

    /** Joins Flight Recorder if it has been started. Called only where the thread has time to spare. */
    void noticeRecorder() {
        if (HAS_RECORDER && FlightRecorder.isInitialized() && !recorded.get() && !recorded.getAndSet(true)) {
            all.add(FlightEvents.of(pool));
        }
    }

    void add(PoolListener listener) {
        all.add(listener);
        if (listener.timesEveryLoan()) {
            timingLoans.add(listener);
        }
    }

    void remove(PoolListener listener) {
        all.remove(listener);
        timingLoans.remove(listener);
    }

    boolean timeLoans() {
        return !timingLoans.isEmpty();
    }

    boolean isEmpty() {
        return all.isEmpty();
    }

    void poolClosed() {
        poolClosed = true;
    }

    /** Closing cancels opens, which is no news. */
    void openFailed(Throwable failure) {
        if (!poolClosed) {
            tell(listener -> listener.openFailed(failure));
        }
    }

    /** For use under the engine's lock, where neither a log handler nor a listener may run. */
    void logLater(Level level, Supplier<String> message) {
        threads.execute(() -> LOG.log(level, message));
    }

    void leakedLater(Supplier<String> message, Throwable stack) {
        threads.execute(() -> {
            LOG.log(Level.WARNING, message, stack);
            tell(listener -> listener.leaked(stack));
        });
    }

    void tell(Consumer<PoolListener> event) {
        noticeRecorder();
        tell((listener, nanos) -> event.accept(listener), 0);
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
