package dev.millpond.pool;

/** Why a pool closed a resource. */
public enum CloseReason {
    /** Its holder discarded it, or its reset failed. */
    DISCARDED,
    /** It failed a check. */
    UNHEALTHY,
    /** It was unused for the idle timeout. */
    IDLE,
    /** It reached the maximum lifetime. */
    EXPIRED,
    /** The pool was evicted or made smaller, or this was a {@linkplain Loan#borrowLate spare}. */
    EVICTED,
    /** It was taken from a holder that leaked it. */
    RECLAIMED,
    /** The pool closed. */
    SHUTDOWN
}
