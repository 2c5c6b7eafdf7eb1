package dev.millpond.bench.read;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Suite;
import dev.millpond.jdbc.internal.sql.SqlClassifier;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** What every statement pays to be classified. No peer does this work, so there is no ratio. */
public final class ClassifierSuite implements Suite {
    @Override
    public List<Benchmark> benchmarks() {
        return List.of(
                texts("classify/1", "Classify the same text again", 1),
                texts("classify/10000", "Classify one of 10,000 texts", 10_000),
                texts("classify/unseen", "Classify one of 1,000,000 texts, nearly always a new one", 1_000_000));
    }

    private static Benchmark texts(String name, String description, int count) {
        return Benchmark.of(name, description).millpond(trial -> {
            var classifier = new SqlClassifier(Syntax.POSTGRESQL);
            String[] texts = IntStream.range(0, count)
                    .mapToObj(
                            i -> "select c.id, c.name, lower(c.email) from customer c where c.id = ? and c.shop = " + i)
                    .toArray(String[]::new);
            return trial.callers(1)
                    .jmh(() -> classifier.classify(
                            texts[ThreadLocalRandom.current().nextInt(count)]));
        });
    }
}
