package dev.millpond.jdbc.session;

import java.sql.SQLException;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads a driver's errors where there may be no connection, and so no dialect, to ask. */
final class Failures {
    /** MySQL's limits on connections. They share their states with rejections, but pass. */
    private static final Set<Integer> SERVER_FULL = Set.of(1040, 1203, 1226);
    /** MySQL's expired passwords and locked accounts. */
    private static final Set<Integer> ACCOUNT_BARRED = Set.of(1820, 1862, 3118, 4151);

    private static final Pattern BOUNCER_REJECTION = Pattern.compile("authentication failed|no such (user|database)");

    private Failures() {}

    /** Whether a login failed in a way that trying again does not cure: a bad login, or no such database. */
    static boolean isRejection(Throwable failure) {
        // With several hosts in the URL, drivers wrap the server's answer.
        return causes(failure).anyMatch(cause -> cause instanceof SQLException sql && rejects(sql));
    }

    private static boolean rejects(SQLException failure) {
        String state = String.valueOf(failure.getSQLState());
        if (state.equals("08P01")) {
            // PgBouncer gives every error this state.
            return BOUNCER_REJECTION
                    .matcher(String.valueOf(failure.getMessage()))
                    .find();
        }
        int code = failure.getErrorCode();
        return !SERVER_FULL.contains(code)
                && (state.startsWith("28")
                        || state.startsWith("42")
                        || state.equals("3D000")
                        || state.equals("08004")
                        || ACCOUNT_BARRED.contains(code));
    }

    /** The failure and its first causes. */
    static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(10);
    }
}
