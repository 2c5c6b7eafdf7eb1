package dev.millpond.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code millpond load}: a row of figures for each pool size. */
@Command(name = "load", description = "Runs many coroutines through a small pool.")
final class LoadCommand implements Callable<Integer> {
    private final Terminal terminal;
    private final Secrets secrets;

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

    LoadCommand(Terminal terminal, Secrets secrets) {
        this.terminal = terminal;
        this.secrets = secrets;
    }

    @Override
    public Integer call() throws Exception {
        var sizes = new TreeSet<>(poolSizes);
        try (Backend backend = workload.connect(terminal, secrets)) {
            var experiment = new Experiment(backend, workload);
            experiment.requireRoomFor(sizes.last());
            terminal.line("%s on %s", backend.query(), backend.name());
            terminal.line("");
            terminal.line("coroutines  pool size  connections used      queries      time           rate   p99.9 wait");
            boolean cutShort = false;
            for (int size : sizes) {
                experiment.requireRoomFor(size);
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
                cutShort |= sample.cutShort();
            }
            if (cutShort) {
                terminal.line(Sample.CUT_SHORT);
            }
        }
        return 0;
    }
}
