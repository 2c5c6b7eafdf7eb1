package dev.millpond.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What the contenders of one benchmark measured in one run, and how that compares with its targets. */
record Result(Benchmark benchmark, Map<String, Measurement> figures) {
    /**
     * Millpond's figure held against one target.
     *
     * @param rival the contender compared with; empty for a ceiling
     * @param ratio how many times better Millpond is; NaN for a ceiling
     */
    record Verdict(Target target, double ours, String rival, double theirs, double ratio, boolean met) {
        String goal() {
            return switch (target) {
                case Target.Ratio wanted -> Metric.rounded(wanted.factor()) + "x";
                case Target.Ceiling wanted -> "at most " + wanted.metric().format(wanted.limit());
            };
        }
    }

    Measurement of(String contender) {
        return figures.getOrDefault(contender, Measurement.NONE);
    }

    /** A verdict for each target whose figures were measured. No target is met by a run with errors. */
    List<Verdict> verdicts() {
        Measurement millpond = of(Benchmark.MILLPOND);
        boolean clean = !(millpond.get(Metric.ERRORS) > 0);
        List<Verdict> verdicts = new ArrayList<>();
        for (Target target : benchmark.targets()) {
            double ours = millpond.get(target.metric());
            if (Double.isNaN(ours)) {
                continue;
            }
            switch (target) {
                case Target.Ceiling(var _, double limit) ->
                    verdicts.add(new Verdict(target, ours, "", Double.NaN, Double.NaN, clean && ours <= limit));
                case Target.Ratio(Metric metric, double factor, List<String> rivals) ->
                    best(metric, rivals.isEmpty() ? benchmark.peers() : rivals).ifPresent(rival -> {
                        double theirs = of(rival).get(metric);
                        double ratio = metric.advantage(ours, theirs);
                        verdicts.add(new Verdict(target, ours, rival, theirs, ratio, clean && ratio >= factor));
                    });
            }
        }
        return verdicts;
    }

    private Optional<String> best(Metric metric, List<String> rivals) {
        Comparator<String> byFigure =
                Comparator.comparingDouble(rival -> of(rival).get(metric));
        return rivals.stream()
                .filter(rival -> !Double.isNaN(of(rival).get(metric)))
                .max(metric == Metric.RATE ? byFigure : byFigure.reversed());
    }

    void save(Path directory) throws IOException {
        Files.createDirectories(directory);
        Files.write(
                file(directory, benchmark),
                figures.entrySet().stream()
                        .map(entry -> entry.getKey() + "\t" + entry.getValue().encode())
                        .toList());
    }

    static Optional<Result> load(Path directory, Benchmark benchmark) throws IOException {
        Path file = file(directory, benchmark);
        if (!Files.exists(file)) {
            return Optional.empty();
        }
        Map<String, Measurement> figures = new LinkedHashMap<>();
        for (String line : Files.readAllLines(file)) {
            String[] fields = line.split("\t", 2);
            figures.put(fields[0], Measurement.decode(fields[1]));
        }
        return Optional.of(new Result(benchmark, figures));
    }

    private static Path file(Path directory, Benchmark benchmark) {
        return directory.resolve(benchmark.name().replace('/', '_') + ".tsv");
    }
}
