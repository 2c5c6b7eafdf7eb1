package dev.millpond.pool.internal.socket;

import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether one socket's reader polls for a reply before it sleeps. A server on the same host answers in less
 * time than a sleeping thread takes to wake. But polling takes a core, so it is done only while one socket or one
 * thread makes all of the requests in this JVM.
 *
 * <p>To find that out, a socket now and then claims to be alone, and any other that makes a request revokes the claim.
 * So an ordinary request only reads what is shared. Races here cost only speed.
 */
final class BusyPoll {
    static final long NANOS = 50_000;

    private static final int REQUESTS_ALONE = 8;
    private static final int LONGEST_REST = 1024;
    private static final AtomicLong SOCKETS = new AtomicLong();

    private record Claim(long socket, long thread) {}

    private static volatile @Nullable Claim claim;

    /** Looked up on first need, since it reads files. Not by a class's initializer, which a full heap would end for good. */
    private static volatile @Nullable Boolean allowed;

    private final long socket = SOCKETS.incrementAndGet();
    private final Rest betweenClaims = new Rest();
    /** It doubles with each miss, so a distant server costs next to no CPU. */
    private final Rest betweenPolls = new Rest();

    private int streak;

    /** Notes a request, and returns whether its reply is worth polling for. */
    boolean noteRequest() {
        long thread = Thread.currentThread().threadId();
        Claim current = claim;
        if (current != null && (current.socket == socket || current.thread == thread)) {
            if (streak < REQUESTS_ALONE) {
                streak++;
                return false;
            }
            betweenClaims.shorten();
            return betweenPolls.isOver() && isAllowed();
        }
        streak = 0;
        if (current != null) {
            claim = null;
        } else if (betweenClaims.isOver()) {
            betweenClaims.lengthen();
            claim = new Claim(socket, thread);
        }
        return false;
    }

    private static boolean isAllowed() {
        Boolean known = allowed;
        if (known == null) {
            known = !"false".equalsIgnoreCase(System.getProperty("millpond.polling"))
                    && Runtime.getRuntime().availableProcessors() > 1
                    && CpuQuota.cores(Path.of("/")) >= 2;
            allowed = known;
        }
        return known;
    }

    void hit() {
        betweenPolls.shorten();
    }

    void missed() {
        betweenPolls.lengthen();
    }

    /** How many chances to pass up. */
    private static final class Rest {
        private int length;
        private int left;

        boolean isOver() {
            return left == 0 || left-- == 0;
        }

        void shorten() {
            length /= 2;
        }

        void lengthen() {
            length = Math.min(2 * length + 1, LONGEST_REST);
            left = length;
        }
    }
}
