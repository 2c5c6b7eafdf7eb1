package dev.millpond.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code millpond load}: a row of figures for each pool size. */
@Command(
        name = "load",
        description = "Runs many coroutines through a small pool.",
        footerHeading = "%nExamples:%n",
        footer = {
            "  millpond load",
            "  millpond load --url redis://localhost --query 'GET user:?' --param 1..100000",
            "  millpond load --url jdbc:postgresql://localhost/shop --user shop --ask-password \\",
            "      --query 'SELECT * FROM orders WHERE id = ?' --param 1..5000 --compare-pipelining"
        })
final class LoadCommand implements Callable<Integer> {
    private final Terminal terminal;
    private final Passwords passwords;

    @Mixin
    Workload workload = new Workload();

    @Option(
            names = "--pool-size",
            paramLabel = "<size>",
            split = ",",
            defaultValue = "2,10",
            converter = Workload.Count.class,
            description = "The pool sizes to run.")
    List<Integer> poolSizes = new ArrayList<>();

    @Option(names = "--compare-pipelining", description = "Time each pool size with pipelining off, then on.")
    boolean comparePipelining;

    LoadCommand(Terminal terminal, Passwords passwords) {
        this.terminal = terminal;
        this.passwords = passwords;
    }

    @Override
    public Integer call() throws Exception {
        workload.require(
                !comparePipelining || workload.isJdbc(),
                "--compare-pipelining needs a JDBC URL: ordinary Redis commands are always pipelined");
        String password = workload.password(terminal, passwords);
        var sizes = new TreeSet<>(poolSizes);
        List<Sample> samples = comparePipelining ? compare(password, sizes) : load(password, sizes);
        if (samples.stream().anyMatch(Sample::cutShort)) {
            terminal.line(Sample.CUT_SHORT);
        }
        return 0;
    }

    private List<Sample> load(@Nullable String password, SortedSet<Integer> sizes) throws Exception {
        List<Sample> samples = new ArrayList<>();
        try (Backend backend = workload.connect(password, false, sizes.last())) {
            introduce(backend);
            var experiment = new Experiment(backend, workload);
            terminal.line("coroutines  pool size  connections used      queries      time           rate   p99.9 wait");
            for (int size : sizes) {
                backend.requireRoomFor(size);
                Sample sample = experiment.measure(size);
                terminal.line(
                        "%,10d  %,9d  %,16d  %,11d  %6.2f s  %,11.0f/s  %,8.2f ms",
                        sample.coroutines(),
                        sample.poolSize(),
                        sample.connectionsUsed(),
                        sample.queries(),
                        sample.seconds(),
                        sample.queriesPerSecond(),
                        sample.p999WaitMillis());
                samples.add(sample);
            }
        }
        return samples;
    }

    private List<Sample> compare(@Nullable String password, SortedSet<Integer> sizes) throws Exception {
        int extra;
        try (Backend backend = workload.connect(password, true, sizes.last())) {
            introduce(backend);
            extra = backend.pipelinedConnections();
        }
        terminal.line("coroutines  pool size       rate off        rate on    gain      p99 off       p99 on");
        List<Sample> samples = new ArrayList<>();
        for (int size : sizes) {
            Sample off = measureAlone(password, size, false);
            Sample on = measureAlone(password, size, true);
            terminal.line(
                    "%,10d  %,9d  %,11.0f/s  %,11.0f/s  %5.2fx  %,8.2f ms  %,8.2f ms",
                    off.coroutines(),
                    size,
                    off.queriesPerSecond(),
                    on.queriesPerSecond(),
                    on.queriesPerSecond() / off.queriesPerSecond(),
                    off.p99Millis(),
                    on.p99Millis());
            samples.addAll(List.of(off, on));
        }
        terminal.line("");
        terminal.line(
                "Pipelining may open %d connections beyond the pool size. Turn it on with pipelining=true.", extra);
        return samples;
    }

    /** A new pool for each figure, so that both sides get the same warm-up and only one holds connections. */
    private Sample measureAlone(@Nullable String password, int size, boolean pipelining) throws Exception {
        try (Backend backend = workload.connect(password, pipelining, size)) {
            return new Experiment(backend, workload).measure(size);
        }
    }

    private void introduce(Backend backend) {
        terminal.line("%s on %s", backend.query(), backend.name());
        terminal.line("");
    }
}
