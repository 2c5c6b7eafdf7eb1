package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.FallbackReason;
import dev.millpond.jdbc.ReplicaStats.State;
import dev.millpond.jdbc.internal.driver.Login;
import dev.millpond.jdbc.internal.driver.Position;
import dev.millpond.jdbc.internal.route.PrimaryLooks.Look;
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
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Chooses a replica that is fresh enough for a read.
 *
 * <p>{@link PrimaryLooks} gives the number of the look at the primary that a read needs, and each {@link
 * ReplicaProgress} that of the last look that its replica has caught up with. A read compares the two. If the replica's
 * is too low, it asks for a look and waits a moment; all who wait share that look, and the looks at the replicas.
 * Clocks decide only when to stop waiting, and what {@code replicaLag} allows.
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

    // In nanoseconds.
    private final long timeout;
    private final long lag;

    private final String name;
    private final Background background;
    private final PrimaryLooks primary;
    private final Waiters waiters = new Waiters();
    private final Replica.Shared shared;
    private final Timer beat;
    private final Tally<FallbackReason> fallbacks = new Tally<>(FallbackReason.class);

    /** Filled before {@link #start}. */
    private Replica[] all = {};

    /** When {@link #catchUp} was last called, which is all that a replica without positions can be judged by. */
    private volatile long caughtUpAt;

    private volatile boolean closed;

    /** Sets up {@code read} for one server, when it is first needed. */
    @FunctionalInterface
    public interface Starter {
        Reads start(Router router) throws SQLException;
    }

    /** @param timeout for a login or a look */
    public Replicas(String name, Login primary, Duration lag, Duration timeout, Starter readsOn) {
        this.name = name;
        this.lag = Math.min(TimeUnit.NANOSECONDS.convert(lag), Long.MAX_VALUE / 4);
        this.timeout = TimeUnit.NANOSECONDS.convert(timeout);
        this.background = new Background(name + "-replicas");
        this.primary = new PrimaryLooks(name, primary, background, this.timeout, this::onLook, () -> giveUpOn(all));
        this.shared = new Replica.Shared(this.primary, waiters, background, readsOn, this.timeout, this.lag);
        this.beat = background.timer(this::onBeat);
        this.caughtUpAt = System.nanoTime() - this.lag;
    }

    public void add(Login login, Function<Replica, Router> router) {
        var replica = new Replica(shared, all.length, name + "-replica-" + (all.length + 1), login, router);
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
        primary.wrote();
    }

    /** Until it has {@code finished}, every read takes this caller to have just committed. */
    public void writesUnseen(BooleanSupplier finished) {
        primary.writesUnseen(finished);
    }

    /** Ends {@link #writesUnseen} at once, for a writer that equals the one given there. */
    public void writesSeen(BooleanSupplier writer) {
        primary.finished(writer);
    }

    /** The last step of each login to the primary. */
    public void loggedIn(Session session) {
        primary.loggedInTo(session.dialect.server().identity(), session.loginBegan);
    }

    // Readers.

    /** The least busy replica that is fresh enough for a read that begins now, or null for the primary. Counted. */
    public @Nullable Replica choose() throws SQLException {
        return choose(LONGEST_WAIT);
    }

    @Nullable
    Replica choose(long patience) throws SQLException {
        Replica chosen = find(withRoom(), Math.min(patience, LONGEST_WAIT));
        if (chosen == null) {
            fellBack(whyNone());
        }
        return chosen;
    }

    private Replica[] withRoom() {
        for (Replica replica : all) {
            if (!replica.sessions.hasRoom()) {
                return Arrays.stream(all)
                        .filter(each -> each.sessions.hasRoom())
                        .toArray(Replica[]::new);
            }
        }
        return all;
    }

    /** As {@link #choose}, for a caller who would stay where it is. */
    public boolean keeps(Replica held) throws SQLException {
        return find(new Replica[] {held}, LONGEST_WAIT) != null;
    }

    /** Counts a caller who has left a replica that did not {@linkplain #keeps keep} it. */
    public void left(Replica held) {
        boolean answers = held.state() == State.READY || held.state() == State.BEHIND;
        fellBack(answers ? FallbackReason.BEHIND : FallbackReason.UNAVAILABLE);
    }

    /** For a caller who cannot leave: waits for the replica as long as for a look. */
    public boolean insistOn(Replica held) throws SQLException {
        long need = primary.needed();
        long began = System.nanoTime();
        BooleanSupplier fresh =
                () -> held.isBlind() ? lag > 0 : shows(held, need, began, Math.min(need, primary.floor()));
        if (!fresh.getAsBoolean()) {
            primary.ask();
            waiters.await(() -> fresh.getAsBoolean() || closed, timeout);
        }
        return fresh.getAsBoolean();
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

    private @Nullable Replica find(Replica[] among, long patience) throws SQLException {
        long need = primary.needed();
        long now = lag > 0 || among.length > 1 ? System.nanoTime() : 0;
        if (lag > 0 && primary.latest() instanceof Look last && last.number() < need && now - last.began() > lag / 2) {
            primary.askUnlessBegunAfter(last);
        }
        Replica fresh = leastBusy(among, need, now);
        if (fresh != null) {
            return fresh;
        }
        long awaited = lag > 0 ? Math.min(need, primary.floor()) : need;
        if (!mayReach(among, awaited)) {
            // So that a slow replica can show that it has become quick.
            if (lag == 0 && primary.latest() instanceof Look last && hasReached(among, last.number())) {
                primary.askUnlessBegunAfter(last);
            }
            return leastBusy(among, need, now);
        }
        if (primary.begun() < awaited) {
            primary.ask();
            // At the same time, since they are often up to date already.
            for (Replica replica : among) {
                if (replica.state() == State.READY) {
                    replica.look();
                }
            }
        }
        if (!waiters.await(() -> hasReached(among, awaited) || !mayReach(among, awaited), patience)
                && patience == LONGEST_WAIT) {
            giveUpOn(among);
        }
        return leastBusy(among, need, now, awaited);
    }

    private @Nullable Replica leastBusy(Replica[] among, long need, long now) {
        return leastBusy(among, need, now, primary.floor());
    }

    private @Nullable Replica leastBusy(Replica[] among, long need, long now, long least) {
        Replica best = null;
        int first = among.length <= 1 ? 0 : ThreadLocalRandom.current().nextInt(among.length);
        for (int i = 0; i < among.length; i++) {
            Replica replica = among[(first + i) % among.length];
            if (replica.state() == State.READY
                    && (replica.isBlind() ? lag > 0 && now - caughtUpAt >= lag : shows(replica, need, now, least))
                    && (best == null || replica.sessions.load(now) < best.sessions.load(now))) {
                best = replica;
            }
        }
        if (best != null && among.length > 1) {
            best.sessions.chosen();
        }
        return best;
    }

    private boolean shows(Replica replica, long need, long now, long least) {
        return replica.progress.hasReached(need) || (lag > 0 && replica.progress.hasReached(least, now - lag));
    }

    private static boolean hasReached(Replica[] among, long number) {
        for (Replica replica : among) {
            if (replica.state() == State.READY && replica.progress.hasReached(number)) {
                return true;
            }
        }
        return false;
    }

    private boolean mayReach(Replica[] among, long number) {
        for (Replica replica : among) {
            if (replica.state() == State.READY && !replica.isBlind() && replica.progress.mayReach(number)) {
                return !closed;
            }
        }
        return false;
    }

    private void giveUpOn(Replica[] among) {
        for (Replica replica : among) {
            replica.progress.giveUp();
        }
        waiters.wake();
    }

    private FallbackReason whyNone() {
        FallbackReason reason = FallbackReason.UNAVAILABLE;
        for (Replica replica : all) {
            State state = replica.state();
            if ((state == State.READY && replica.sessions.hasRoom()) || state == State.BEHIND) {
                return FallbackReason.BEHIND;
            }
            reason = state == State.NO_POSITION ? FallbackReason.NO_POSITION : reason;
        }
        return reason;
    }

    /** Waits until every replica has been judged, but no longer than for a look, and fills those that are well. */
    public void fill() throws SQLException {
        waiters.await(
                () -> closed || Arrays.stream(all).noneMatch(replica -> replica.state() == State.STARTING), timeout);
        for (Replica replica : all) {
            try {
                if (replica.state() == State.READY) {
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
        long need = primary.needed();
        BooleanSupplier seen = () -> primary.latest() instanceof Look look && look.number() >= need;
        if (!seen.getAsBoolean() && primary.hidden() == null) {
            primary.ask();
            waiters.await(seen, LONGEST_WAIT);
        }
        return primary.latest() instanceof Look look
                        && look.number() >= need
                        && look.sight().position() instanceof Position at
                ? PositionText.of(look.sight().server(), at)
                : PositionText.LATEST;
    }

    public void catchUp(PositionText text) {
        if (Arrays.stream(all).anyMatch(replica -> replica.isBlind() || replica.state() == State.STARTING)) {
            caughtUpAt = System.nanoTime();
        }
        primary.catchUp(text);
    }

    // Looks.

    private void onLook(Look look) {
        for (Replica replica : all) {
            replica.primarySaw(look);
        }
        waiters.wake();
    }

    private void onBeat() {
        beat.runWithin(BEAT);
        background.execute(() -> {
            primary.supervise();
            for (Replica replica : all) {
                replica.supervise();
            }
            waiters.wake();
        });
    }

    /** The looks go on during the grace period, for the transactions that are still open. */
    public void close(Duration grace) {
        long began = System.nanoTime();
        for (Replica replica : all) {
            replica.sessions.close(grace.minusNanos(System.nanoTime() - began));
        }
        closed = true;
        background.close();
        primary.close();
        for (Replica replica : all) {
            replica.stopWatching();
        }
        waiters.wake();
    }
}
