package dev.millpond.bench;

import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The figures of one contender: {@code Measurement.of(Metric.RATE, 1e6).with(Metric.ERRORS, 0)}. */
public final class Measurement {
    /** What a contender that failed has to show. */
    static final Measurement NONE = new Measurement(new EnumMap<>(Metric.class));

    private final EnumMap<Metric, Double> values;

    private Measurement(EnumMap<Metric, Double> values) {
        this.values = values;
    }

    /** A measurement of one figure. */
    public static Measurement of(Metric metric, double value) {
        return NONE.with(metric, value);
    }

    /** A copy with one more figure. */
    public Measurement with(Metric metric, double value) {
        var copy = new EnumMap<>(values);
        copy.put(metric, value);
        return new Measurement(copy);
    }

    /** A copy with the rate multiplied and the processor time divided, for when each timed call did that many operations. */
    public Measurement times(double operationsPerCall) {
        var copy = new EnumMap<>(values);
        copy.computeIfPresent(Metric.RATE, (_, rate) -> rate * operationsPerCall);
        copy.computeIfPresent(Metric.CPU, (_, nanos) -> nanos / operationsPerCall);
        copy.computeIfPresent(Metric.ALL_CPU, (_, nanos) -> nanos / operationsPerCall);
        return new Measurement(copy);
    }

    /** The figure, or NaN if it was not measured. */
    public double get(Metric metric) {
        return values.getOrDefault(metric, Double.NaN);
    }

    boolean failed() {
        return values.isEmpty();
    }

    Map<Metric, Double> values() {
        return Collections.unmodifiableMap(values);
    }

    /** The median of each figure. Failures are not averaged away: errors take the worst, and a crash spoils all. */
    static Measurement median(List<Measurement> repeats) {
        Measurement median = NONE;
        for (Metric metric : Metric.values()) {
            double[] sorted =
                    repeats.stream().mapToDouble(m -> m.get(metric)).sorted().toArray();
            int last = sorted.length - 1;
            if (!Double.isNaN(sorted[last])) {
                median = median.with(
                        metric,
                        metric == Metric.ERRORS ? sorted[last] : (sorted[last / 2] + sorted[(last + 1) / 2]) / 2);
            }
        }
        return median;
    }

    String encode() {
        return values.entrySet().stream().map(Object::toString).collect(Collectors.joining(" "));
    }

    static Measurement decode(String text) {
        var values = new EnumMap<Metric, Double>(Metric.class);
        Arrays.stream(text.split(" "))
                .filter(pair -> !pair.isEmpty())
                .map(pair -> pair.split("=", 2))
                .forEach(pair -> values.put(Metric.valueOf(pair[0]), Double.valueOf(pair[1])));
        return new Measurement(values);
    }
}
