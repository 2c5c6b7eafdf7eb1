package dev.millpond.pool;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;

/** A pool's listeners, kept from harming it. */
final class Listeners {
    static final System.Logger LOG = System.getLogger("dev.millpond.pool");

    private final List<PoolListener> all = new CopyOnWriteArrayList<>();
    private volatile boolean timeLoans;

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
