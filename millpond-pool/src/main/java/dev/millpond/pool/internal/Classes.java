package dev.millpond.pool.internal;

/** A class whose initializer has met a full heap or stack stays unusable, and trouble is when some are first needed. */
public final class Classes {
    private Classes() {}

    /** Initializes them now, while all is well. */
    public static void initialize(Class<?>... classes) {
        for (Class<?> each : classes) {
            try {
                Class.forName(each.getName(), true, each.getClassLoader());
            } catch (ClassNotFoundException e) {
                throw new IllegalStateException("A loaded class has gone.", e);
            }
        }
    }
}
