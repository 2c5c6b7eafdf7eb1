package dev.millpond.bench;

import java.util.List;

/** The benchmarks of one area. An implementation is public, and its name ends in {@code Suite}. */
public interface Suite {
    /** Describes the benchmarks without setting any of them up. */
    List<Benchmark> benchmarks();
}
