package dev.millpond.coroutine;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The rules for a run of coroutines, from {@link Co#scope()}. A {@code Scope} is immutable: each setting returns a new
 * one, and each {@code run} is separate.
 *
 * {@snippet :
 * Co.scope().timeout(Duration.ofSeconds(2)).cancelOnExit().run(() -> {
 *     Co.go(() -> heartbeat());
 *     serve();
 * });
 * }
 */
public final class Scope {
    static final Scope DEFAULT = new Scope(null, false, false, null);

    final @Nullable Duration timeout;
    final boolean cancelOnExit;
    final boolean supervised;
    final @Nullable Consumer<? super Throwable> onFailure;

    private Scope(
            @Nullable Duration timeout,
            boolean cancelOnExit,
            boolean supervised,
            @Nullable Consumer<? super Throwable> onFailure) {
        this.timeout = timeout;
        this.cancelOnExit = cancelOnExit;
        this.supervised = supervised;
        this.onFailure = onFailure;
    }

    /**
     * Sets a deadline, counted from the start of {@code run}. When it passes, every coroutine is cancelled, and once
     * they have ended {@code run} throws {@link DeadlineExceededException}. Zero or less has passed already.
     */
    public Scope timeout(Duration timeout) {
        return new Scope(Objects.requireNonNull(timeout, "timeout"), cancelOnExit, supervised, onFailure);
    }

    /** Cancels whatever is still running when the main coroutine ends. {@code run} still waits for the clean-ups. */
    public Scope cancelOnExit() {
        return new Scope(timeout, true, supervised, onFailure);
    }

    /** Lets siblings go on when a child fails. {@code run} throws the failure when all have ended. */
    public Scope supervised() {
        return new Scope(timeout, cancelOnExit, true, null);
    }

    /**
     * Lets siblings go on when a child fails, and gives the failure to {@code onFailure} instead of throwing it. The
     * handler runs on the failed coroutine, so several calls may overlap. If it throws, the whole scope fails.
     */
    public Scope supervised(Consumer<? super Throwable> onFailure) {
        return new Scope(timeout, cancelOnExit, true, Objects.requireNonNull(onFailure, "onFailure"));
    }

    /** Like {@link #run(Callable)}, for a body that returns nothing. */
    public void run(Task main) {
        this.<@Nullable Void>run(Co.returningNull(main));
    }

    /**
     * Runs {@code main} as a coroutine and returns its value, once it and every coroutine under it have ended. Throws
     * the first failure, with later ones suppressed.
     *
     * @throws CoroutineException around a checked failure
     * @throws DeadlineExceededException if the timeout passed
     * @throws CancellationException if the caller was interrupted, which cancels the scope; its interrupt status stays
     *     set
     */
    public <T extends @Nullable Object> T run(Callable<T> main) {
        Objects.requireNonNull(main, "main");
        Coroutine<T> coroutine;
        try (var scope = new RunningScope(this)) {
            coroutine = scope.startMain(main);
        }
        return coroutine.outcome();
    }
}
