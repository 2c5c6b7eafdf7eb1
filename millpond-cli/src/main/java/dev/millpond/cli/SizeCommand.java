package dev.millpond.cli;

import dev.millpond.pool.Pool;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code millpond size}: sweeps pool sizes and recommends one. */
@Command(
        name = "size",
        description = "Finds the smallest pool that gets nearly the best rate.",
        footerHeading = "%nExamples:%n",
        footer = {
            "  millpond size --url jdbc:postgresql://localhost/shop --user shop --ask-password \\",
            "      --query 'SELECT * FROM orders WHERE id = ?' --param 1..5000000 --svg size.svg"
        })
final class SizeCommand implements Callable<Integer> {
    private final Terminal terminal;
    private final Passwords passwords;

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

    @Option(
            names = "--json",
            paramLabel = "<file>",
            converter = ReportFile.Parser.class,
            description = "Also write the results as JSON.")
    @Nullable
    ReportFile json;

    @Option(
            names = "--svg",
            paramLabel = "<file>",
            converter = ReportFile.Parser.class,
            description = "Also draw the results as an SVG chart.")
    @Nullable
    ReportFile svg;

    SizeCommand(Terminal terminal, Passwords passwords) {
        this.terminal = terminal;
        this.passwords = passwords;
    }

    @Override
    public Integer call() throws Exception {
        workload.require(disks >= 0, "--disks is " + disks + ", but must be 0 or more");
        workload.require(json == null || !json.equals(svg), "--json and --svg name the same file");
        Sizing sizing;
        try (Backend backend = workload.connect(workload.password(terminal, passwords), false, 1)) {
            sizing = sweep(backend);
        }
        new SizingTable(terminal, sizing).print(cores, disks);
        if (json != null) {
            json.write(sizing.toJson());
        }
        if (svg != null) {
            svg.write(SizingChart.of(sizing));
        }
        return 0;
    }

    private Sizing sweep(Backend backend) throws Exception {
        var experiment = new Experiment(backend, workload);
        Optional<Capacity> capacity = backend.capacity();
        int wanted = Math.min(max, workload.coroutines);
        List<Integer> sizes =
                Sizing.steps(Math.clamp(capacity.map(backend::largestPool).orElse(wanted), 1, wanted));
        List<Sample> samples = new ArrayList<>();
        for (int size : sizes) {
            if (!samples.isEmpty() && backend.obstacleTo(size).isPresent()) {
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
                Pool.suggestedSize(cores, disks),
                capacity.orElse(null),
                stopped,
                samples);
    }
}
