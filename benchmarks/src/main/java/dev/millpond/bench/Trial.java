package dev.millpond.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;

/** One contender's turn, seen from inside its own JVM. */
public final class Trial {
    static final String URL_PROPERTY = "millpond.bench.url.";

    private final Duration warmup;
    private final Duration time;

    Trial(Duration warmup, Duration time) {
        this.warmup = warmup;
        this.time = time;
    }

    /** Where a server that the benchmark {@linkplain Benchmark#needs needs} is listening. */
    public String url(Service service) {
        return Objects.requireNonNull(
                System.getProperty(URL_PROPERTY + service.name()),
                () -> "The benchmark does not say that it needs " + service.name());
    }

    /** A load from this many virtual threads. */
    public Load callers(int count) {
        return new Load(this, count);
    }

    /** This trial with a short warm-up, for a second load on code that the first has warmed. */
    public Trial warmed() {
        return new Trial(Duration.ofMillis(500), time);
    }

    /** The least time to warm up for, for contenders that do their own timing. */
    public Duration warmup() {
        return warmup;
    }

    /** How long to measure for, for contenders that do their own timing. */
    public Duration time() {
        return time;
    }

    /** The entry point of a contender's JVM: suite, benchmark, contender, warm-up, time, and the file to answer in. */
    @SuppressWarnings("CatchAndPrintStackTrace") // The parent shows this JVM's standard error.
    public static void main(String[] args) {
        try {
            Benchmark benchmark = Catalog.benchmarksOf(args[0]).stream()
                    .filter(candidate -> candidate.name().equals(args[1]))
                    .findFirst()
                    .orElseThrow();
            Contender contender = Objects.requireNonNull(benchmark.contenders().get(args[2]));
            Measurement result = contender.measure(new Trial(Duration.parse(args[3]), Duration.parse(args[4])));
            Files.writeString(Path.of(args[5]), result.encode());
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0); // Peers leave threads behind.
    }
}
