package dev.millpond.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.openjdk.jmh.runner.CompilerHints;

/** Runs each contender in a JVM of its own, and owns the servers that they share. */
final class Launcher {
    /** A heap that is ready, so that no contender is timed while it faults pages in. The collector is the JVM's choice. */
    private static final List<String> JVM_FLAGS = List.of(
            "-Xms1g",
            "-Xmx2g",
            "-XX:+AlwaysPreTouch",
            "--enable-native-access=ALL-UNNAMED",
            "--sun-misc-unsafe-memory-access=allow",
            "-Xlog:jfr+startup=off");

    private static final Duration SET_UP_ALLOWANCE = Duration.ofMinutes(2);

    private static final double TOLERATED_STEAL = 0.05;
    private static final int ATTEMPTS = 2;

    private final Map<String, Service.Running> servers = new LinkedHashMap<>();
    private final Duration time;

    Launcher(Duration time) {
        this.time = time;
    }

    /** The contender's figures, or none if its JVM failed or hung. */
    Measurement run(Catalog.Entry entry, String contender, Duration warmup, List<String> extraFlags) throws Exception {
        Benchmark benchmark = entry.benchmark();
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(JVM_FLAGS);
        command.addAll(benchmark.jvmFlags());
        command.addAll(extraFlags);
        CompilerHints.addCompilerHints(command);
        for (Service service : benchmark.services()) {
            command.add("-D" + Trial.URL_PROPERTY + service.name() + "="
                    + started(service).url());
        }
        command.addAll(List.of("-cp", Catalog.jar().toString(), Trial.class.getName()));
        command.addAll(List.of(entry.suite(), benchmark.name(), contender, warmup.toString(), time.toString()));
        return leastDisturbed(command, SET_UP_ALLOWANCE.plus(warmup.plus(time).multipliedBy(5)));
    }

    /** On a shared machine other guests come and go. The choice looks at the time that they took, never at a figure. */
    private Measurement leastDisturbed(List<String> command, Duration limit) throws IOException, InterruptedException {
        Measurement best = Measurement.NONE;
        double least = Double.MAX_VALUE;
        for (int attempt = 0; attempt < ATTEMPTS && least > TOLERATED_STEAL; attempt++) {
            CpuTicks before = CpuTicks.now();
            Measurement figures = answerOf(new ArrayList<>(command), limit);
            double stolen = CpuTicks.now().shareStolenSince(before);
            if (figures.failed() || figures.get(Metric.ERRORS) > 0) {
                return figures;
            }
            if (stolen < least) {
                least = stolen;
                best = figures;
            }
        }
        return best;
    }

    private Measurement answerOf(List<String> command, Duration limit) throws IOException, InterruptedException {
        Path answer = Files.createTempFile("millpond-bench", ".txt");
        command.add(answer.toString());
        Process jvm = new ProcessBuilder(command).inheritIO().start();
        try {
            boolean ended = jvm.waitFor(limit);
            return ended && jvm.exitValue() == 0 ? Measurement.decode(Files.readString(answer)) : Measurement.NONE;
        } finally {
            jvm.descendants().forEach(ProcessHandle::destroyForcibly);
            jvm.destroyForcibly();
            Files.delete(answer);
        }
    }

    private Service.Running started(Service service) throws Exception {
        Service.Running server = servers.get(service.name());
        if (server == null) {
            server = service.starter().call();
            servers.put(service.name(), server);
        }
        return server;
    }

    void stopServers() throws Exception {
        for (Service.Running server : servers.values()) {
            server.stopper().close();
        }
    }
}
