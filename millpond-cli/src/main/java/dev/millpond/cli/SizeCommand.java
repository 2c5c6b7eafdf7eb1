package dev.millpond.cli;

import com.google.gson.GsonBuilder;
import dev.millpond.pool.Pool;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code millpond size}: sweeps pool sizes and recommends one. */
@Command(name = "size", description = "Finds the smallest pool that gets nearly the best rate.")
final class SizeCommand implements Callable<Integer> {
    private static final int BAR = 22;

    private final Terminal terminal;
    private final Secrets secrets;

    @Mixin
    Workload workload = new Workload();

    @Option(names = "--max", converter = Workload.Count.class, description = "The largest pool to try.")
    int max = 64;

    @Option(
            names = "--cores",
            converter = Workload.Count.class,
            description = "The server's cores, for the rule of thumb.")
    int cores = Runtime.getRuntime().availableProcessors();

    @Option(names = "--disks", description = "The server's disks, for the rule of thumb; 0 if its data fits in memory.")
    int disks = 1;

    @Option(names = "--json", paramLabel = "<file>", description = "Also write the results as JSON.")
    @Nullable
    Path json;

    @Option(names = "--svg", paramLabel = "<file>", description = "Also draw the results as an SVG chart.")
    @Nullable
    Path svg;

    SizeCommand(Terminal terminal, Secrets secrets) {
        this.terminal = terminal;
        this.secrets = secrets;
    }

    @Override
    public Integer call() throws Exception {
        int ruleOfThumb = Pool.suggestedSize(cores, disks);
        requireWritable(json);
        requireWritable(svg);
        Sizing sizing;
        try (Backend backend = workload.connect(terminal, secrets)) {
            sizing = sweep(backend, ruleOfThumb);
        }
        draw(sizing);
        advise(sizing);
        write(
                json,
                new GsonBuilder()
                                .setPrettyPrinting()
                                .serializeNulls()
                                .disableHtmlEscaping()
                                .create()
                                .toJson(sizing) + "\n");
        write(svg, SizingChart.of(sizing));
        return 0;
    }

    private Sizing sweep(Backend backend, int ruleOfThumb) throws Exception {
        var experiment = new Experiment(backend, workload);
        experiment.requireRoomFor(1);
        Optional<Capacity> capacity = backend.capacity();
        int wanted = Math.min(max, workload.coroutines);
        List<Integer> sizes =
                Sizing.steps(Math.clamp(capacity.map(Capacity::room).orElse(wanted), 1, wanted));
        List<Sample> samples = new ArrayList<>();
        for (int size : sizes) {
            if (!samples.isEmpty() && experiment.obstacleTo(size).isPresent()) {
                break; // Others have connected since the start.
            }
            terminal.progress(samples.size(), sizes.size(), "timing a pool of " + size);
            samples.add(experiment.measure(size));
        }
        terminal.clearProgress();
        boolean stopped = samples.getLast().poolSize() < wanted;
        return new Sizing(
                backend.name(),
                backend.query(),
                Sizing.knee(samples),
                ruleOfThumb,
                capacity.orElse(null),
                stopped,
                samples);
    }

    private void draw(Sizing sizing) {
        terminal.line("%s on %s, from %,d coroutines", sizing.query(), sizing.server(), workload.coroutines);
        terminal.line("");
        terminal.line(
                "%5s  %11s  %" + BAR + "s  %11s  %" + BAR + "s  %11s", "size", "rate", "", "p99", "", "p99 query");
        double bestRate = sizing.most(Sample::queriesPerSecond);
        double worstP99 = sizing.most(Sample::p99Millis);
        for (Sample sample : sizing.samples()) {
            terminal.line(
                    "%5d  %,9.0f/s  %s  %,8.2f ms  %s  %,8.2f ms  %s",
                    sample.poolSize(),
                    sample.queriesPerSecond(),
                    bar(sample.queriesPerSecond() / bestRate),
                    sample.p99Millis(),
                    bar(sample.p99Millis() / worstP99),
                    sample.p99QueryMillis(),
                    sample.poolSize() == sizing.recommendedSize() ? "<- knee" : "");
        }
        terminal.line("");
    }

    private static String bar(double fraction) {
        int length = (int) Math.ceil(BAR * fraction);
        return "#".repeat(length) + " ".repeat(BAR - length);
    }

    private void advise(Sizing sizing) {
        terminal.line("Recommended:    %d, the smallest pool within 10%% of the best rate", sizing.recommendedSize());
        terminal.line("Rule of thumb:  %d = cores (%d) x 2 + disks (%d)", sizing.ruleOfThumb(), cores, disks);
        Capacity limit = sizing.serverLimit();
        terminal.line("Server's limit: %s", limit == null ? "none" : limit.describe());
        if (sizing.samples().stream().anyMatch(Sample::cutShort)) {
            terminal.line(Sample.CUT_SHORT);
        }
        int largest = sizing.samples().getLast().poolSize();
        if (sizing.stoppedByServerLimit()) {
            terminal.line("The sweep stopped at %d, to leave the server connections for others.", largest);
        } else if (sizing.recommendedSize() == largest) {
            terminal.line("The rate was still rising at %d. Raise --max or --coroutines to look further.", largest);
        }
    }

    /** Better to hear of it now than after a sweep of minutes. */
    private static void requireWritable(@Nullable Path file) {
        if (file == null) {
            return;
        }
        Path directory = file.toAbsolutePath().resolveSibling("");
        if (Files.isDirectory(file) || !Files.isDirectory(directory)) {
            throw new Failure("Cannot write " + file + ": it must be a file in a directory that exists.");
        }
    }

    private static void write(@Nullable Path file, String text) {
        try {
            if (file != null) {
                Files.writeString(file, text);
            }
        } catch (IOException e) {
            throw new Failure("Cannot write " + file + ": " + e);
        }
    }
}
