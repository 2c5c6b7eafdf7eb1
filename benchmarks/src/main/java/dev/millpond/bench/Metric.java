package dev.millpond.bench;

import java.math.BigDecimal;
import java.math.MathContext;

/** Something that a trial can measure. More is better for {@link #RATE}, and less for all the others. */
public enum Metric {
    /** Operations that succeeded, per second. */
    RATE("rate"),
    /** The time that a whole job took, in nanoseconds. */
    TIME("time"),
    /** Bytes allocated or kept, for each operation or caller. */
    BYTES("memory"),
    /** The median latency, in nanoseconds. */
    P50("p50"),
    /** The 99th percentile of latency, in nanoseconds. */
    P99("p99"),
    /** The 99.9th percentile of latency, in nanoseconds. */
    P999("p99.9"),
    /** Processor time of the contender's JVM for each operation, in nanoseconds. */
    CPU("cpu"),
    /** Processor time of the whole machine for each operation, in nanoseconds: with the server's and the relay's. */
    ALL_CPU("all cpu"),
    /** The percentage of reads that lacked an earlier write. */
    STALE("stale"),
    /** The percentage of reads that ran on the primary although there is a replica. */
    ON_PRIMARY("on primary"),
    /** Callers that finished no operation while the clock ran. */
    STARVED("starved"),
    /** Operations that threw. */
    ERRORS("errors");

    private final String label;

    Metric(String label) {
        this.label = label;
    }

    String label() {
        return label;
    }

    /** How many times better {@code ours} is than {@code theirs}. */
    double advantage(double ours, double theirs) {
        if (ours == theirs) {
            return 1;
        }
        return this == RATE ? ours / theirs : theirs / ours;
    }

    String format(double value) {
        return switch (this) {
            case RATE -> scaled(value, "/s", " k/s", " M/s", " G/s");
            case TIME, P50, P99, P999, CPU, ALL_CPU -> scaled(value, " ns", " us", " ms", " s");
            case BYTES -> scaled(Math.rint(value), " B", " kB", " MB", " GB");
            case STALE, ON_PRIMARY -> rounded(value) + "%";
            case STARVED, ERRORS -> Long.toString(Math.round(value));
        };
    }

    /** Three significant digits, which is already more than a benchmark can promise. */
    static String rounded(double value) {
        if (!Double.isFinite(value)) {
            return Double.toString(value);
        }
        return new BigDecimal(value)
                .round(new MathContext(3))
                .stripTrailingZeros()
                .toPlainString();
    }

    private static String scaled(double value, String... units) {
        int unit = 0;
        for (; value >= 999.5 && unit < units.length - 1; unit++) {
            value /= 1000;
        }
        return rounded(value) + units[unit];
    }
}
