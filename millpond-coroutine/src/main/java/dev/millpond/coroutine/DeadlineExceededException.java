package dev.millpond.coroutine;

import java.time.Duration;

/** A scope outlived its {@linkplain Scope#timeout timeout}. Its coroutines were cancelled, and all have ended. */
public final class DeadlineExceededException extends RuntimeException {
    private static final long serialVersionUID = 1;

    DeadlineExceededException(Duration timeout, int unfinished) {
        super("The scope's timeout of " + timeout + " passed with " + unfinished
                + " coroutine(s) unfinished, which were cancelled. Raise Scope.timeout if they need longer.");
    }
}
