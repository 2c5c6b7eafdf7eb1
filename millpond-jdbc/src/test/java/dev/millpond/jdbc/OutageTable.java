package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Prints the results in docs/reliability.md. It is not named as a test, so it runs only when it is asked for. */
class OutageTable {
    private static final List<Db> DATABASES = List.of(Db.POSTGRESQL, Db.MARIADB);

    @Test
    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    void print() throws Exception {
        var failures = new ArrayList<Future<String>>();
        try (var threads = Executors.newFixedThreadPool(14)) {
            for (Outage outage : Outage.values()) {
                for (AnyPool.Kind kind : AnyPool.Kind.values()) {
                    DATABASES.forEach(db -> failures.add(threads.submit(() -> failure(outage, db, kind))));
                }
            }
        }
        var reasons = new ArrayList<String>();
        var next = failures.iterator();
        System.out.println("| Scenario | Millpond, PostgreSQL | MariaDB | HikariCP, PostgreSQL | MariaDB |");
        for (Outage outage : Outage.values()) {
            var row = new StringJoiner(" | ", "| ", " |").add(outage.name());
            for (int i = AnyPool.Kind.values().length * DATABASES.size(); i > 0; i--) {
                String failure = next.next().get();
                row.add(failure.isEmpty() ? "yes" : "no");
                reasons.add(failure);
            }
            System.out.println(row);
        }
        reasons.stream().filter(reason -> !reason.isEmpty()).forEach(System.out::println);
        assertThat(reasons).noneMatch(reason -> reason.startsWith(AnyPool.Kind.MILLPOND.name()));
    }

    private static String failure(Outage outage, Db db, AnyPool.Kind kind) {
        try {
            outage.run(db, kind);
            return "";
        } catch (Exception | AssertionError e) {
            return kind + ", " + db + ", " + outage + ": " + e.toString().replaceAll("\\s+", " ");
        }
    }
}
