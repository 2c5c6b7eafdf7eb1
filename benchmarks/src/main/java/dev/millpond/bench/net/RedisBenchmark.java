package dev.millpond.bench.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millpond.bench.Measurement;
import dev.millpond.bench.Metric;
import dev.millpond.bench.Trial;
import java.io.IOException;

/** Redis's own load tool, as an outside client that sends {@code PING} lines. */
record RedisBenchmark(int connections, int pipeline) {
    /** The tool takes a count and not a time, so each warm-up run also sizes the next. */
    Measurement measure(Trial trial, int port) throws IOException, InterruptedException {
        double rate = run(port, 0);
        long warm = System.nanoTime() + trial.warmup().toNanos();
        // A JVM that shares its cores with the load takes seconds to compile, so go on until the rate stops rising.
        for (int flat = 0; flat < 2 || System.nanoTime() - warm < 0; ) {
            double next = run(port, rate / 2);
            flat = next < rate * 1.05 ? flat + 1 : 0;
            rate = Math.max(rate, next);
        }
        return Measurement.of(Metric.RATE, run(port, rate * trial.time().toMillis() / 1000));
    }

    private double run(int port, double requests) throws IOException, InterruptedException {
        long count = Math.max((long) requests, 10L * connections * pipeline);
        String command = "redis-benchmark -h 127.0.0.1 -p " + port + " -t ping_inline --csv -c " + connections + " -P "
                + pipeline + " -n " + count;
        Process tool = new ProcessBuilder(command.split(" ", -1))
                .redirectErrorStream(true)
                .start();
        String output = new String(tool.getInputStream().readAllBytes(), UTF_8);
        if (tool.waitFor() != 0) {
            throw new IOException(command + " failed: " + output);
        }
        return output.lines()
                .filter(line -> line.startsWith("\"PING_INLINE\""))
                .mapToDouble(line -> Double.parseDouble(line.split("\"", -1)[3]))
                .findFirst()
                .orElseThrow(() -> new IOException(command + " gave no rate: " + output));
    }
}
