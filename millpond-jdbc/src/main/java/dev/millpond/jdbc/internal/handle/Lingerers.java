package dev.millpond.jdbc.internal.handle;

import dev.millpond.pool.internal.Background;
import dev.millpond.pool.internal.Timer;
import java.util.ArrayList;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/**
 * Watches whether shared connections stay open after an insert.
 *
 * <p>One that stays has to take its ids along when its session goes back, which is a round trip. Most are closed at once
 * instead, and for those it is cheaper to keep the session until then. The last one watched predicts the next. A wrong
 * prediction costs that round trip, or the moment until the session is taken back from here.
 */
final class Lingerers {
    private static final long MOMENT = TimeUnit.MILLISECONDS.toNanos(2);
    /** A connection that keeps running statements is waited for this many moments. */
    private static final int MOST_MOMENTS = 25;

    private record Watch(Link link, InsertIds ids, long stamp, long since, int moments) {}

    private final Queue<Watch> watches = new ConcurrentLinkedQueue<>();
    private final Background background;
    private final Timer timer;
    private volatile boolean rare;

    Lingerers(Background background) {
        this.background = background;
        this.timer = background.timer(this::look);
    }

    boolean areRare() {
        return rare;
    }

    void watch(Link link, InsertIds ids) {
        watches.add(new Watch(link, ids, link.lastStamp, System.nanoTime(), 0));
        timer.runWithin(MOMENT);
    }

    private void look() {
        var again = new ArrayList<Watch>();
        long now = System.nanoTime();
        for (Watch watch; (watch = watches.poll()) != null; ) {
            Link link = watch.link;
            if (link.closed) {
                rare = true;
            } else if (now - watch.since < MOMENT) {
                again.add(watch);
            } else if ((!link.isIdle() || link.lastStamp != watch.stamp) && watch.moments < MOST_MOMENTS) {
                again.add(new Watch(link, watch.ids, link.lastStamp, now, watch.moments + 1));
            } else {
                rare = false;
                takeBack(watch);
            }
        }
        if (watches.addAll(again)) {
            timer.runWithin(MOMENT);
        }
    }

    private void takeBack(Watch watch) {
        InsertIds ids = watch.ids;
        if (ids.overdue) {
            return;
        }
        ids.overdue = true;
        background.execute(() -> release(watch.link, ids, 2));
    }

    /** The end of any call gives the session back. One that was just ending may have missed that it is overdue. */
    private void release(Link link, InsertIds ids, int tries) {
        ids.beingSaved = true;
        try {
            if (link.tryLock()) {
                link.unlock();
            } else if (!link.closed) {
                long pause = MOMENT << Math.min(tries, 9);
                background.schedule(pause, () -> background.execute(() -> release(link, ids, tries + 1)));
            }
        } finally {
            ids.beingSaved = false;
        }
    }
}
