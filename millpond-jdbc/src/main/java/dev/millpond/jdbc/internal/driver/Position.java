package dev.millpond.jdbc.internal.driver;

/** How far a primary has committed, or a replica has applied. Immutable. */
public interface Position {
    /** On one run of a primary, the position with the larger count holds every commit of the other. */
    long count();

    /** Whether a replica at this position shows every commit that {@code primary} holds. */
    boolean includes(Position primary);

    /** Whether a replica can have got here by following a primary that was, some time later, at {@code primary}. */
    boolean follows(Position primary);
}
