package dev.millpond.jdbc.internal.driver;

import java.util.Objects;
import java.util.stream.Stream;

/** Looks inside a driver's errors. */
public final class Failures {
    private Failures() {}

    /** The failure and its first causes. */
    public static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(10);
    }
}
