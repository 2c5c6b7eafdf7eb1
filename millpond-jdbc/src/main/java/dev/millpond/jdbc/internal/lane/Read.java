package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.ReadRoute;
import dev.millpond.jdbc.internal.driver.Request;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One caller's wait for a batch. It ends with the rows, or with null if the read has to run alone. */
public final class Read extends CompletableFuture<@Nullable Rows> {
    public final Request request;
    public final Reputation reputation;

    /** It may join a batch whatever its reputation. */
    final boolean trial;

    /** Whether a batch has carried it. Written before it ends. */
    boolean sent;

    /** How its caller's read has been counted so far. */
    public @Nullable ReadRoute counted;

    volatile Sleepers.@Nullable Sleeper sleeper;

    public Read(Request request, Reputation reputation, boolean trial) {
        this.trial = trial;
        this.request = request;
        this.reputation = reputation;
    }

    @Override
    public boolean complete(@Nullable Rows rows) {
        return wakeIf(super.complete(rows));
    }

    @Override
    public boolean cancel(boolean mayInterrupt) {
        return wakeIf(super.cancel(mayInterrupt));
    }

    private boolean wakeIf(boolean ended) {
        if (ended && sleeper instanceof Sleepers.Sleeper waiting) {
            waiting.wake();
        }
        return ended;
    }

    public boolean wasSent() {
        return sent;
    }

    public boolean isWelcome() {
        return trial || reputation.isQuick();
    }
}
