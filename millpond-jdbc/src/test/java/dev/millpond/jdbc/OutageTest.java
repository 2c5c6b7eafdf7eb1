package dev.millpond.jdbc;

import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import java.util.stream.Stream;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class OutageTest {
    static Stream<Arguments> outages() {
        return Stream.of(Outage.values())
                .flatMap(
                        outage -> Stream.of(Db.POSTGRESQL, Db.MARIADB, Db.MYSQL).map(db -> Arguments.of(outage, db)));
    }

    @ParameterizedTest
    @MethodSource("outages")
    @Execution(CONCURRENT)
    void millpondGetsThrough(Outage outage, Db db) {
        try {
            outage.run(db, AnyPool.Kind.MILLPOND);
        } catch (Exception | AssertionError e) {
            throw new AssertionError(outage + " on " + db + ": " + e, e);
        }
    }
}
