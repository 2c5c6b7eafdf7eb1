package dev.millpond.bench.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Trial;
import java.io.IOException;

/** Redis's own load tool, as an outside client of a server on this machine. */
public record RedisBenchmark(int connections, int pipeline) {
    /** The rate of {@code PING} lines. The tool takes a count and not a time, so each warm-up run sizes the next. */
    Measurement measure(Trial trial, int port) throws IOException, InterruptedException {
        double rate = ping(port, 0);
        long warm = System.nanoTime() + trial.warmup().toNanos();
        // A JVM that shares its cores with the load takes seconds to compile, so go on until the rate stops rising.
        for (int flat = 0; flat < 2 || System.nanoTime() - warm < 0; ) {
            double next = ping(port, rate / 2);
            flat = next < rate * 1.05 ? flat + 1 : 0;
            rate = Math.max(rate, next);
        }
        return timed(trial, port, rate);
    }

    /** Like {@link #measure}, for a server with no compiler to warm up. */
    Measurement measureCompiled(Trial trial, int port) throws IOException, InterruptedException {
        return timed(trial, port, ping(port, ping(port, 0) / 4));
    }

    private Measurement timed(Trial trial, int port, double expectedRate) throws IOException, InterruptedException {
        return Measurement.of(
                Metric.RATE, ping(port, expectedRate * trial.time().toMillis() / 1000));
    }

    private double ping(int port, double requests) throws IOException, InterruptedException {
        return rate(port, "PING_INLINE", Math.max((long) requests, 10L * connections * pipeline), 1);
    }

    /** Requests a second in one of the tool's tests, such as {@code SET}. */
    public double rate(int port, String test, long requests, int valueBytes) throws IOException, InterruptedException {
        String command = "redis-benchmark -h 127.0.0.1 -p %d -t %s --csv -c %d -P %d -n %d -d %d"
                .formatted(port, test, connections, pipeline, requests, valueBytes);
        Process tool = new ProcessBuilder(command.split(" ", -1))
                .redirectErrorStream(true)
                .start();
        String output = new String(tool.getInputStream().readAllBytes(), UTF_8);
        if (tool.waitFor() != 0) {
            throw new IOException(command + " failed: " + output);
        }
        return output.lines()
                .filter(line -> line.startsWith('"' + test + '"'))
                .mapToDouble(line -> Double.parseDouble(line.split("\"", -1)[3]))
                .findFirst()
                .orElseThrow(() -> new IOException(command + " gave no rate: " + output));
    }
}
