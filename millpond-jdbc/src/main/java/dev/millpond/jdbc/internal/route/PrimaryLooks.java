package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.driver.Position;
import dev.millpond.jdbc.internal.route.ReplicaWatch.Sight;
import dev.millpond.pool.internal.Background;
import java.lang.System.Logger.Level;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Numbers the looks at the primary's position, and knows which of them a read needs. Thread-safe, and without locks.
 *
 * <p>Looks are numbered as they begin. One that begins after a commit was acknowledged holds that commit, so a writer
 * only notes that <i>the next look is needed</i>: it sends nothing, and mostly writes nothing either.
 */
final class PrimaryLooks implements ReplicaWatch.Observer {
    /** One look at the primary. */
    record Look(long number, long began, long ended, Sight sight) {
        boolean isShownAt(Position applied) {
            return sight.position() instanceof Position committed && applied.includes(committed);
        }

        boolean holds(PositionText text) {
            return sight.position() instanceof Position committed && text.isWithin(sight.server(), committed);
        }
    }

    private final String name;
    private final ReplicaWatch watch;
    private final Consumer<Look> onLook;
    private final Runnable onFailure;

    /** For each caller who can commit between its calls, whether it has finished. */
    private final Set<BooleanSupplier> unseenWriters = ConcurrentHashMap.newKeySet();

    /** The first look that holds every commit acknowledged so far. */
    private final AtomicLong needed = new AtomicLong(1);
    /** The first look that holds every position that was caught up with, which no lag excuses. */
    private final AtomicLong floor = new AtomicLong(1);

    /** The first look that is known to hold the catalog's changes up to a count. */
    private record Ddl(int count, long look) {}

    private final AtomicReference<Ddl> ddl = new AtomicReference<>(new Ddl(0, 0));

    private volatile long begun;
    private volatile @Nullable Look latest;
    private volatile @Nullable Look floorLook;

    private final AtomicReference<@Nullable Reached> reached = new AtomicReference<>();

    /** The watch's own. */
    private long lookBegan;

    PrimaryLooks(
            String name, Login login, Background background, long timeout, Consumer<Look> onLook, Runnable onFailure) {
        this.name = name;
        this.onLook = onLook;
        this.onFailure = onFailure;
        this.watch = new ReplicaWatch(login, true, background, timeout, this);
    }

    // What is needed.

    void wrote() {
        raise(needed, begun + 1);
    }

    void writesUnseen(BooleanSupplier finished) {
        unseenWriters.add(finished);
    }

    /** In this order, a read that finds it gone also finds its last commit noted. */
    void finished(BooleanSupplier writer) {
        wrote();
        unseenWriters.remove(writer);
    }

    /** Only a look at the server that takes the writes says anything. A login to another one shows a failover. */
    void loggedInTo(String server, long began) {
        long now = System.nanoTime();
        Reached before = reached.getAndUpdate(
                known -> known == null ? new Reached(server, began, now, null) : known.after(server, began, now));
        if (before == null || !before.is(server)) {
            wrote();
        }
    }

    /**
     * The text only says whether an earlier look will do. Whatever it claims, the next look holds all that the primary
     * has really committed, so no text can make reads wait for what will never come.
     */
    void catchUp(PositionText text) {
        if (floorLook instanceof Look look && look.holds(text)) {
            return;
        }
        Look known = latest instanceof Look last && last.holds(text) ? last : null;
        long number = known != null ? known.number : begun + 1;
        raise(needed, number);
        raise(floor, number);
        if (known != null) {
            floorLook = known;
        }
    }

    /** The number of the look that a read which begins now has to see. */
    long needed() {
        if (!unseenWriters.isEmpty()) {
            wrote();
        }
        return needed.get();
    }

    /** The number of a look that holds so many changes to the catalog, all of which have been committed. */
    long holdingDdl(int count) {
        return ddl.updateAndGet(known -> known.count >= count ? known : new Ddl(count, begun + 1)).look;
    }

    long floor() {
        return floor.get();
    }

    private static void raise(AtomicLong number, long least) {
        if (number.get() < least) {
            number.accumulateAndGet(least, Math::max);
        }
    }

    // What has been seen.

    long begun() {
        return begun;
    }

    @Nullable
    Look latest() {
        return latest;
    }

    /** Why the primary gives no position, or null if it does or has not been asked. */
    @Nullable
    String hidden() {
        return latest instanceof Look look ? look.sight.hidden() : null;
    }

    // Looking.

    /** Sees that a look begins after this call. Never waits. */
    void ask() {
        watch.ask();
    }

    void askUnlessBegunAfter(Look last) {
        if (begun == last.number && last.sight.position() != null) {
            watch.ask();
        }
    }

    /** Called at each beat. */
    void supervise() {
        for (BooleanSupplier writer : unseenWriters) {
            if (writer.getAsBoolean()) {
                finished(writer);
            }
        }
        watch.supervise();
        watch.ask();
    }

    void close() {
        watch.close();
    }

    @Override
    @SuppressWarnings("NonAtomicVolatileUpdate") // One look runs at a time.
    public void beginning() {
        lookBegan = System.nanoTime();
        begun++;
    }

    @Override
    public long saw(Sight sight) {
        if (reached.get() instanceof Reached written && !written.is(sight.server())) {
            // Until the two agree, nothing shows how far behind a replica is. Reads on the primary will renew the pool.
            wrote();
            watch.logInAgain();
            onFailure.run();
        } else {
            var look = new Look(begun, lookBegan, System.nanoTime(), sight);
            latest = look;
            onLook.accept(look);
        }
        return -1;
    }

    @Override
    public void failed(Exception failure) {
        // The pool reports a primary that is down.
        Replicas.LOG.log(Level.DEBUG, () -> "The primary of " + name + " gave no position.", failure);
        onFailure.run();
    }
}
