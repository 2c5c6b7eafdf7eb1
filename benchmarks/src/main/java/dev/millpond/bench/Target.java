package dev.millpond.bench;

import java.util.List;

/** What Millpond's figure should be. */
sealed interface Target {
    Metric metric();

    /** At least {@code factor} times better than the best of the {@code rivals}, or of the peers if none is named. */
    record Ratio(Metric metric, double factor, List<String> rivals) implements Target {}

    /** No more than {@code limit}, whatever the peers do. */
    record Ceiling(Metric metric, double limit) implements Target {}
}
