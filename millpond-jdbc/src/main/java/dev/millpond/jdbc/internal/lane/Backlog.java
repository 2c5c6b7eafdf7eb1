package dev.millpond.jdbc.internal.lane;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The reads that wait for a lane, and the choice of which go together. Not thread-safe.
 *
 * <p>The oldest read always goes next. If many others have the same text they join it, in a batch whose size is a power
 * of two, so that the same few texts recur and the server plans each once. Otherwise it is joined by other rare
 * reads in a batch that is not prepared, since there is no end to the combinations. Only where the server is so near
 * that planning costs more than the trip does a familiar text keep to itself however few it has.
 */
final class Backlog {
    /** Below this, sharing a round trip with other texts is worth more than a prepared plan. */
    private static final int SMALLEST_GROUP = 4;

    /** A text that has waited here so often is likely to be prepared already. */
    private static final int FAMILIAR = 32;

    /** How long a batch may be expected to keep the server busy. */
    private static final long BATCH_NANOS = 2 * Query.SLOW_NANOS;

    private static final int LONGEST_SEARCH = 4 * Read.LARGEST_BATCH;
    private static final long BETWEEN_TRIALS = 1_000_000_000;

    private final SequencedSet<Read> quick = new LinkedHashSet<>();
    private final SequencedSet<Read> slow = new LinkedHashSet<>();

    /** The quick reads that a prepared batch can carry, by text. No group is empty. */
    private final Map<Query, SequencedSet<Read>> groups = new HashMap<>();

    int size() {
        return quick.size() + slow.size();
    }

    boolean hasWork(boolean slowLaneFree) {
        return !quick.isEmpty() || (slowLaneFree && !slow.isEmpty());
    }

    void add(Read read) {
        read.query.waits = Math.min(read.query.waits + 1, FAMILIAR);
        if (read.isSlow()) {
            slow.add(read);
            return;
        }
        quick.add(read);
        if (!read.untyped) {
            groupOf(read).add(read);
        }
    }

    /** Puts reads back at the front, in their order. */
    void putBack(List<Read> reads) {
        for (Read read : reads.reversed()) {
            if (read.outcome() != null) {
                continue;
            }
            if (read.isSlow()) {
                slow.addFirst(read);
                continue;
            }
            quick.addFirst(read);
            if (!read.untyped) {
                groupOf(read).addFirst(read);
            }
        }
    }

    private SequencedSet<Read> groupOf(Read read) {
        return groups.computeIfAbsent(read.query, unused -> new LinkedHashSet<>());
    }

    void remove(Read read) {
        if (!quick.remove(read)) {
            slow.remove(read);
            return;
        }
        SequencedSet<Read> group = groups.get(read.query);
        if (group != null && group.remove(read) && group.isEmpty()) {
            groups.remove(read.query);
        }
    }

    /** Removes and returns the reads that match. */
    List<Read> removeAll(Predicate<Read> filter) {
        var matches = new ArrayList<Read>();
        quick.stream().filter(filter).forEach(matches::add);
        slow.stream().filter(filter).forEach(matches::add);
        matches.forEach(this::remove);
        return matches;
    }

    /** Returns to the quick lanes the reads of a query that has stopped being slow. */
    void pardon(Query query) {
        List<Read> pardoned = slow.stream()
                .filter(read -> read.query.equals(query) && !read.isSlow())
                .toList();
        pardoned.forEach(slow::remove);
        putBack(pardoned);
    }

    /**
     * Now and then sends one read of each slow query to the quick lanes. Without that, a query that was slow by
     * accident could not clear its name while long reports fill the slow lanes.
     */
    void startTrials(long now) {
        var chosen = new ArrayList<Read>();
        for (Read read : slow) {
            if (!read.needsSlowLane && (!read.query.isSlow() || now - read.query.nextTrial >= 0)) {
                read.query.nextTrial = now + BETWEEN_TRIALS;
                read.onTrial = read.query.isSlow();
                chosen.add(read);
                if (read.onTrial) {
                    break;
                }
            }
        }
        chosen.forEach(slow::remove);
        putBack(chosen);
    }

    /** Removes and returns the next batch, or null if nothing may go now. */
    @Nullable
    Batch take(boolean slowLaneFree, boolean joins, boolean prefersPlans) {
        while (!quick.isEmpty() && quick.getFirst().isSlow()) {
            Read learned = quick.getFirst();
            remove(learned);
            slow.add(learned);
        }
        Read oldest = quick.isEmpty() ? null : quick.getFirst();
        if (slowLaneFree && !slow.isEmpty() && (oldest == null || slow.getFirst().started - oldest.started < 0)) {
            return Batch.of(slow.removeFirst());
        }
        if (oldest == null) {
            return null;
        }
        if (!joins) {
            remove(oldest);
            return Batch.of(oldest);
        }
        SequencedSet<Read> group = oldest.untyped ? null : groups.get(oldest.query);
        boolean uniform = group != null && (keepsToItself(oldest, prefersPlans) || group.size() == quick.size());
        List<Read> reads = group != null && uniform
                ? alike(group)
                : fill(quick, Read.LARGEST_BATCH, read -> !keepsToItself(read, prefersPlans));
        for (Read read : reads) {
            remove(read);
        }
        return new Batch(reads, uniform || reads.size() == 1);
    }

    private List<Read> alike(SequencedSet<Read> group) {
        // The more texts there are, the smaller their batches, so that all of them stay prepared.
        int affordable = Math.max(SMALLEST_GROUP, 2 * ReadSession.PREPARED_QUERIES / (3 * groups.size()));
        List<Read> reads = fill(group, Math.min(Integer.highestOneBit(affordable), Read.LARGEST_BATCH), unused -> true);
        return reads.subList(0, Integer.highestOneBit(reads.size()));
    }

    private boolean keepsToItself(Read read, boolean prefersPlans) {
        SequencedSet<Read> group = read.untyped ? null : groups.get(read.query);
        return group != null && (group.size() >= SMALLEST_GROUP || (prefersPlans && read.query.waits == FAMILIAR));
    }

    /** The first of the candidates, and as many wanted others as all of their limits allow. */
    private static List<Read> fill(Iterable<Read> candidates, int largest, Predicate<Read> wanted) {
        var reads = new ArrayList<Read>(Read.LARGEST_BATCH);
        int limit = largest;
        int weight = 0;
        long cost = 0;
        int searched = 0;
        for (Read read : candidates) {
            int own = read.largestBatch();
            boolean fits = own >= limit
                    && weight + read.weight <= Read.BATCH_WEIGHT
                    && cost + read.query.cost() <= BATCH_NANOS;
            if (reads.isEmpty() || (fits && wanted.test(read))) {
                reads.add(read);
                limit = Math.min(limit, own);
                weight += read.weight;
                cost += read.query.cost();
            }
            if (reads.size() >= limit || ++searched == LONGEST_SEARCH) {
                break;
            }
        }
        return reads;
    }
}
