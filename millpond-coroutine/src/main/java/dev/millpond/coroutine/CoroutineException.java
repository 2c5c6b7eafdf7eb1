package dev.millpond.coroutine;

/**
 * Carries a checked exception out of a coroutine, as its {@linkplain #getCause() cause}. Unchecked exceptions and
 * errors are rethrown as they are, and a failure that crosses several scopes is wrapped only once.
 */
public final class CoroutineException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private CoroutineException(Throwable cause) {
        super(cause);
    }

    /** The form in which {@code failure} can be thrown without being declared. An error is thrown from here. */
    static RuntimeException unchecked(Throwable failure) {
        if (failure instanceof Error error) {
            throw error;
        }
        return failure instanceof RuntimeException unchecked ? unchecked : new CoroutineException(failure);
    }
}
