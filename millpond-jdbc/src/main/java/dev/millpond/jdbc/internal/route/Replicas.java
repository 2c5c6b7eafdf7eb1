package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.FallbackReason;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.driver.Position;
import dev.millpond.jdbc.internal.route.ReplicaWatch.Sight;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Tally;
import dev.millpond.pool.PoolBuilder;
import dev.millpond.pool.PoolException;
import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Chooses a replica that is fresh enough for a read.
 *
 * <p>The looks at the primary's position are numbered as they begin. A look that begins after a commit was acknowledged
 * holds that commit, so a writer only notes that <i>the next look is needed</i>: it sends nothing, and mostly writes
 * nothing either. Each {@link Replica} keeps the number of the last look that it has caught up with. A read compares the
 * two numbers. If the replica's is too low, it asks for a look and waits a moment; all who wait share that look, and
 * the looks at the replicas. Clocks decide only when to stop waiting, and what {@code replicaLag} allows.
 *
 * <p>Having the replica wait inside each read was rejected: PostgreSQL has no such call, and it would hold a session.
 * Asking for a position after each commit would cost every writer a round trip.
 */
public final class Replicas {
    static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");

    /** Every server is looked at this often, for its health and for other clients' commits. */
    static final long BEAT = TimeUnit.MILLISECONDS.toNanos(250);

    /** A replica's own patience ends a wait sooner. This is for a look that does not come back. */
    private static final long LONGEST_WAIT = TimeUnit.MILLISECONDS.toNanos(100);

    final Background background;
    final Starter readsOn;

    // In nanoseconds.
    final long timeout;
    final long lag;

    private final String name;
    private final ReplicaWatch primary;
    private final Timer beat;
    private final Tally<FallbackReason> fallbacks = new Tally<>(FallbackReason.class);
    private final Queue<Waiter> waiters = new ConcurrentLinkedQueue<>();
    /** For each caller who has the driver's own objects and can commit unseen, whether it has finished. */
    private final Set<BooleanSupplier> unseenWriters = ConcurrentHashMap.newKeySet();

    /** The first look that holds every commit acknowledged so far. */
    private final AtomicLong needed = new AtomicLong(1);
    /** The first look that holds every position that was caught up with, which no lag excuses. */
    private final AtomicLong floor = new AtomicLong(1);

    /** Filled before {@link #start}. */
    private Replica[] all = {};

    private volatile long begun;
    private volatile @Nullable Look latest;
    private volatile @Nullable Look floorLook;
    private volatile long caughtUpAt;
    /** The server that the last of the pool's logins reached. */
    private volatile @Nullable String primaryServer;

    private volatile boolean closed;

    /** One look at the primary. */
    record Look(long number, long began, long ended, Sight sight) {
        boolean isShownAt(Position applied) {
            return sight.position() instanceof Position committed && applied.includes(committed);
        }

        boolean holds(PositionText text) {
            return sight.position() instanceof Position committed && text.isWithin(sight.server(), committed);
        }
    }

    /** Sets up {@code read} for one server, when it is first needed. */
    @FunctionalInterface
    public interface Starter {
        Reads start(Router router) throws SQLException;
    }

    private record Waiter(BooleanSupplier isDue, CountDownLatch woken) {}

    /** @param timeout for a login or a look */
    public Replicas(String name, Login primary, Duration lag, Duration timeout, Starter readsOn) {
        this.readsOn = readsOn;
        this.name = name;
        this.lag = Math.min(TimeUnit.NANOSECONDS.convert(lag), Long.MAX_VALUE / 4);
        this.timeout = TimeUnit.NANOSECONDS.convert(timeout);
        this.background = new Background(name + "-replicas");
        this.primary = new ReplicaWatch(primary, true, background, this.timeout, new PrimaryObserver());
        this.beat = background.timer(this::onBeat);
        this.caughtUpAt = System.nanoTime() - this.lag;
    }

    public void add(Login login, Function<Replica, Router> router) {
        var replica = new Replica(this, all.length, name + "-replica-" + (all.length + 1), login, router);
        all = Arrays.copyOf(all, all.length + 1);
        all[replica.index] = replica;
    }

    public void start() {
        beat.runWithin(0);
    }

    public List<Replica> all() {
        return List.of(all);
    }

    // Writers.

    /** Call after anything that may have committed, and before its caller learns of that. */
    public void wrote() {
        raise(needed, begun + 1);
    }

    /** Until it has {@code finished}, every read takes this caller to have just committed. */
    public void writesUnseen(BooleanSupplier finished) {
        unseenWriters.add(finished);
    }

    /** The last step of each login to the primary. Only a look at the server that takes the writes says anything. */
    public void loggedIn(Session session) {
        String server = session.dialect.server().identity();
        if (!server.equals(primaryServer)) {
            primaryServer = server;
            wrote();
        }
    }

    private static void raise(AtomicLong number, long least) {
        if (number.get() < least) {
            number.accumulateAndGet(least, Math::max);
        }
    }

    // Readers.

    /** The least busy replica that is fresh enough for a read that begins now, or null for the primary. Counted. */
    public @Nullable Replica choose() throws SQLException {
        return choose(LONGEST_WAIT);
    }

    @Nullable
    Replica choose(long patience) throws SQLException {
        Replica chosen = find(all, Math.min(patience, LONGEST_WAIT));
        if (chosen == null) {
            fellBack(whyNone());
        }
        return chosen;
    }

    /** As {@link #choose}, for a caller who would stay where it is. */
    public boolean keeps(Replica held) throws SQLException {
        boolean fresh = find(new Replica[] {held}, LONGEST_WAIT) != null;
        if (!fresh) {
            fellBack(
                    held.state == State.READY || held.state == State.BEHIND
                            ? FallbackReason.BEHIND
                            : FallbackReason.UNAVAILABLE);
        }
        return fresh;
    }

    /** For a caller who cannot leave: waits for the replica as long as for a look. */
    public boolean insistOn(Replica held) throws SQLException {
        long need = need();
        long began = System.nanoTime();
        BooleanSupplier fresh = () -> held.blind ? lag > 0 : shows(held, need, began);
        if (!fresh.getAsBoolean()) {
            primary.ask();
            await(() -> fresh.getAsBoolean() || closed, timeout);
        }
        return fresh.getAsBoolean();
    }

    public void countRead(Replica replica) {
        replica.readCount.increment();
    }

    public void fellBack(FallbackReason reason) {
        fallbacks.add(reason);
    }

    public Map<FallbackReason, Long> fallbacks() {
        return fallbacks.snapshot();
    }

    /** For the primary's pool. */
    public PoolBuilder<Session> withMeters(PoolBuilder<Session> pool) {
        return pool.counters(fallbacks.counters("jdbc.replica.fallbacks", "Reads that went to the primary"));
    }

    private long need() {
        // One that has finished is removed only after its last commit has been noted.
        if (!unseenWriters.isEmpty()) {
            wrote();
        }
        return needed.get();
    }

    private @Nullable Replica find(Replica[] among, long patience) throws SQLException {
        long need = need();
        long now = lag > 0 || among.length > 1 ? System.nanoTime() : 0;
        if (lag > 0 && latest instanceof Look last && last.number < need && now - last.began > lag / 2) {
            askUnlessLooking(last);
        }
        Replica fresh = leastBusy(among, need, now);
        if (fresh != null) {
            return fresh;
        }
        long awaited = lag > 0 ? Math.min(need, floor.get()) : need;
        if (!mayReach(among, awaited)) {
            // So that a slow replica can show that it has become quick.
            if (lag == 0 && latest instanceof Look last && hasReached(among, last.number)) {
                askUnlessLooking(last);
            }
            return leastBusy(among, need, now);
        }
        if (begun < awaited) {
            primary.ask();
            // At the same time, since they are often up to date already.
            for (Replica replica : among) {
                if (replica.state == State.READY) {
                    replica.watch.ask();
                }
            }
        }
        if (!await(() -> hasReached(among, awaited) || !mayReach(among, awaited), patience)
                && patience == LONGEST_WAIT) {
            giveUpOn(among);
        }
        return leastBusy(among, need, now, awaited);
    }

    private void askUnlessLooking(Look last) {
        if (begun == last.number && last.sight.position() != null) {
            primary.ask();
        }
    }

    private @Nullable Replica leastBusy(Replica[] among, long need, long now) {
        return leastBusy(among, need, now, floor.get());
    }

    private @Nullable Replica leastBusy(Replica[] among, long need, long now, long least) {
        Replica best = null;
        int first = among.length == 1 ? 0 : ThreadLocalRandom.current().nextInt(among.length);
        for (int i = 0; i < among.length; i++) {
            Replica replica = among[(first + i) % among.length];
            if (replica.state == State.READY
                    && (replica.blind ? lag > 0 && now - caughtUpAt >= lag : shows(replica, need, now, least))
                    && (best == null || replica.load(now) < best.load(now))) {
                best = replica;
            }
        }
        if (best != null && among.length > 1) {
            best.chosen();
        }
        return best;
    }

    private boolean shows(Replica replica, long need, long now) {
        return shows(replica, need, now, Math.min(need, floor.get()));
    }

    private boolean shows(Replica replica, long need, long now, long least) {
        long coveredAt = replica.coveredAt;
        long covered = replica.covered;
        return covered >= need || (lag > 0 && covered >= least && now - coveredAt <= lag);
    }

    private static boolean hasReached(Replica[] among, long number) {
        for (Replica replica : among) {
            if (replica.state == State.READY && replica.covered >= number) {
                return true;
            }
        }
        return false;
    }

    private boolean mayReach(Replica[] among, long number) {
        for (Replica replica : among) {
            long covered = replica.covered;
            // Zero is for one that is in doubt.
            if (replica.state == State.READY && !replica.slow && !replica.blind && covered > 0 && covered < number) {
                return !closed;
            }
        }
        return false;
    }

    private void giveUpOn(Replica[] among) {
        for (Replica replica : among) {
            replica.slow = true;
        }
        wakeWaiters();
    }

    private FallbackReason whyNone() {
        FallbackReason reason = FallbackReason.UNAVAILABLE;
        for (Replica replica : all) {
            State state = replica.state;
            if (state == State.READY || state == State.BEHIND) {
                return FallbackReason.BEHIND;
            }
            reason = state == State.NO_POSITION ? FallbackReason.NO_POSITION : reason;
        }
        return reason;
    }

    /** Returns false if the time ran out. */
    private boolean await(BooleanSupplier isDue, long nanos) throws SQLException {
        var waiter = new Waiter(isDue, new CountDownLatch(1));
        waiters.add(waiter);
        try {
            // An interrupt that came earlier is left for whatever the caller does next.
            return isDue.getAsBoolean()
                    || Thread.currentThread().isInterrupted()
                    || waiter.woken.await(nanos, TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            throw Database.toSql(e);
        } finally {
            waiter.woken.countDown();
        }
    }

    void wakeWaiters() {
        for (var each = waiters.iterator(); each.hasNext(); ) {
            Waiter waiter = each.next();
            if (waiter.woken.getCount() == 0 || waiter.isDue.getAsBoolean()) {
                each.remove();
                waiter.woken.countDown();
            }
        }
    }

    /** Waits until every replica has been judged, but no longer than for a look, and fills those that are well. */
    public void fill() throws SQLException {
        await(() -> closed || Arrays.stream(all).noneMatch(replica -> replica.state == State.STARTING), timeout);
        for (Replica replica : all) {
            try {
                if (replica.state == State.READY) {
                    replica.router.database.pool.fill();
                }
            } catch (PoolException e) {
                LOG.log(Level.DEBUG, "A replica that cannot be filled is left out, as at any other time.", e);
            } catch (InterruptedException e) {
                throw Database.toSql(e);
            }
        }
    }

    // Positions.

    /** A position that holds every commit that has been acknowledged, or caught up with. */
    public PositionText position() throws SQLException {
        long need = need();
        BooleanSupplier seen = () -> latest instanceof Look look && look.number >= need;
        if (!seen.getAsBoolean() && !isPrimaryHidden()) {
            primary.ask();
            await(seen, LONGEST_WAIT);
        }
        return latest instanceof Look look && look.number >= need && look.sight.position() instanceof Position at
                ? PositionText.of(look.sight.server(), at)
                : PositionText.LATEST;
    }

    /**
     * The text only says whether an earlier look will do. Whatever it claims, the next look holds all that the primary
     * has really committed, so no text can make reads wait for what will never come.
     */
    public void catchUp(PositionText text) {
        if (Arrays.stream(all).anyMatch(replica -> replica.blind || replica.state == State.STARTING)) {
            caughtUpAt = System.nanoTime();
        }
        if (floorLook instanceof Look look && look.holds(text)) {
            return;
        }
        Look last = latest;
        boolean known = last != null && last.holds(text);
        long number = last != null && known ? last.number : begun + 1;
        raise(needed, number);
        raise(floor, number);
        if (known) {
            floorLook = last;
        }
    }

    // Looks.

    long looksBegun() {
        return begun;
    }

    void lookAtPrimary() {
        primary.ask();
    }

    boolean isPrimaryHidden() {
        return whyPrimaryHidden() != null;
    }

    @Nullable
    String whyPrimaryHidden() {
        return latest instanceof Look look ? look.sight.hidden() : null;
    }

    private void onBeat() {
        beat.runWithin(BEAT);
        background.execute(() -> {
            for (var each = unseenWriters.iterator(); each.hasNext(); ) {
                if (each.next().getAsBoolean()) {
                    wrote();
                    each.remove();
                }
            }
            primary.supervise();
            primary.ask();
            for (Replica replica : all) {
                replica.supervise();
            }
            wakeWaiters();
        });
    }

    /** The looks go on during the grace period, for the transactions that are still open. */
    public void close(Duration grace) {
        long began = System.nanoTime();
        for (Replica replica : all) {
            replica.close(grace.minusNanos(System.nanoTime() - began));
        }
        closed = true;
        background.close();
        primary.close();
        for (Replica replica : all) {
            replica.watch.close();
        }
        wakeWaiters();
    }

    private final class PrimaryObserver implements ReplicaWatch.Observer {
        private long began;

        @Override
        @SuppressWarnings("NonAtomicVolatileUpdate") // One look runs at a time.
        public void beginning() {
            began = System.nanoTime();
            begun++;
        }

        @Override
        public long saw(Sight sight) {
            if (primaryServer instanceof String server && !server.equals(sight.server())) {
                primary.logInAgain();
                giveUpOn(all);
                return -1;
            }
            var look = new Look(begun, began, System.nanoTime(), sight);
            latest = look;
            for (Replica replica : all) {
                replica.primarySaw(look);
            }
            wakeWaiters();
            return -1;
        }

        @Override
        public void failed(Exception failure) {
            // The pool reports a primary that is down.
            LOG.log(Level.DEBUG, () -> "The primary of " + name + " gave no position.", failure);
            giveUpOn(all);
        }
    }
}
