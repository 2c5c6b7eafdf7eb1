package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.Playground.Driver;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A random sequence of JDBC calls gives the same results through the pool as on a fresh raw connection. The pool has one
 * connection, so each sequence also shows whether the one before it left anything behind. Where a handle can let go of
 * its session, a rival takes it whenever it does, so that with pipelining its reads find the pool exhausted.
 *
 * <p>{@code -Dmillpond.sequences=500} searches further. That also finds quirks which the pool does not copy: MariaDB's stale
 * read-only mode and savepoints, the limits and refused batches that MySQL's driver keeps, HSQLDB's refusal to prepare, and
 * errors for calls that the pool can honour. Behind a wrapper that lacks large batches, ids may differ with the threads' order.
 */
class DifferentialTest {
    private static final int SEQUENCES = Integer.getInteger("millpond.sequences", 24);
    private static final int MOST_ROUNDS = 30;

    private enum Mode {
        PLAIN,
        SHARING,
        PIPELINING
    }

    static Stream<Arguments> setups() {
        return Stream.of(Driver.values())
                .flatMap(driver -> (driver.hasServer() ? Stream.of(Way.values()) : Stream.of(Way.DIRECT))
                        .map(way -> Arguments.of(driver, way)));
    }

    static Stream<Arguments> serverSetups() {
        return setups().filter(setup -> ((Driver) setup.get()[0]).hasServer());
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("setups")
    void settingsAndTransactionsAreAsOnAFreshConnection(Driver driver, Way way) throws Exception {
        compare(driver, way, new Game(SettingsPlayer::new, SEQUENCES, 40));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("setups")
    void statementsAndResultsLiveAsOnAFreshConnection(Driver driver, Way way) throws Exception {
        compare(driver, way, new Game(ResultsPlayer::new, SEQUENCES / 2, 60));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("setups")
    void keysLobsMetadataAndThreadsAreAsOnAFreshConnection(Driver driver, Way way) throws Exception {
        compare(driver, way, new Game(ValuesPlayer::new, SEQUENCES / 4, 25));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("serverSetups")
    void batchedReadsAreAsOnAFreshConnection(Driver driver, Way way) throws Exception {
        // These drivers batch only with an option, which the pool cannot set inside a DataSource.
        int batched = way == Way.OWN_DATA_SOURCE && driver.isMySqlFamily() ? 0 : 10;
        compare(
                driver,
                way,
                new Game(ReadsPlayer::new, SEQUENCES / 2, 40, List.of(Mode.PIPELINING), batched, Preset.NONE));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("serverSetups")
    void whatIsFetchedLaterIsAsOnAFreshConnection(Driver driver, Way way) throws Exception {
        compare(driver, way, new Game(CallsPlayer::new, SEQUENCES / 4, 30));
    }

    static Stream<Arguments> presets() {
        // SQLite has no schemas, and fixes its read-only mode when it opens.
        return Stream.of(Driver.values())
                .filter(driver -> driver != Driver.SQLITE)
                .flatMap(driver -> Stream.of(Preset.values())
                        .filter(preset -> preset != Preset.NONE)
                        .map(preset -> Arguments.of(driver, preset)));
    }

    @ParameterizedTest
    @Execution(ExecutionMode.CONCURRENT)
    @MethodSource("presets")
    void thePoolsOwnSettingsAreThoseOfEveryBorrower(Driver driver, Preset preset) throws Exception {
        var modes = List.of(Mode.PLAIN, Mode.PIPELINING);
        compare(driver, Way.DIRECT, new Game(SettingsPlayer::new, SEQUENCES / 3, 40, modes, 0, preset));
    }

    /** The sequences are played again until the lanes have answered {@code batchedReads} of the reads. */
    private record Game(
            Player.Factory players, int sequences, int steps, List<Mode> modes, int batchedReads, Preset preset) {
        Game(Player.Factory players, int sequences, int steps) {
            this(players, sequences, steps, List.of(Mode.values()), 0, Preset.NONE);
        }
    }

    private static void compare(Driver driver, Way way, Game game) throws Exception {
        // The shortest example of each difference.
        Map<String, String> differences = new LinkedHashMap<>();
        try (var ground = new Playground(driver, way)) {
            Map<Integer, List<String>> raw = new LinkedHashMap<>();
            for (int i = 0; i < (way == Way.DIRECT ? game.sequences() : game.sequences() / 3); i++) {
                int seed = List.of(Way.values()).indexOf(way) * 10_000 + i;
                raw.put(seed, play(game, ground, game.preset().giveTo(ground.connect(), ground), seed, true));
            }
            for (Mode mode : game.modes()) {
                // Pipelining includes sharing, which therefore needs no turn of its own behind every wrapper.
                if (mode != Mode.SHARING || way == Way.DIRECT) {
                    playThroughPool(game, ground, mode, raw, differences);
                }
            }
        }
        assertThat(differences.values()).isEmpty();
    }

    private static void playThroughPool(
            Game game, Playground ground, Mode mode, Map<Integer, List<String>> raw, Map<String, String> differences)
            throws Exception {
        String setup = "%s %s %s".formatted(ground.driver, ground.way, mode);
        try (MillpondDataSource pool = ground.pool()) {
            game.preset().giveTo(pool, ground);
            pool.setConnectionSharing(mode == Mode.SHARING);
            pool.setPipelining(mode == Mode.PIPELINING);
            var playing = new AtomicBoolean(mode != Mode.PLAIN && ground.driver.hasServer());
            Caller rival = Caller.start(() -> compete(pool, ground, playing));
            try {
                for (int round = 0; round == 0 || batched(pool) < game.batchedReads(); round++) {
                    assertThat(round).as("rounds, with " + pool.readRoutes()).isLessThan(MOST_ROUNDS);
                    for (int seed : raw.keySet()) {
                        note(
                                differences,
                                setup,
                                seed,
                                raw.get(seed),
                                play(game, ground, pool.getConnection(), seed, false));
                    }
                }
            } finally {
                playing.set(false);
            }
            rival.succeeds();
            // Wrappers throw on calls that they lack, and a tuned driver may be left streaming.
            if (ground.way == Way.DIRECT) {
                assertThat(pool.sessionStats().replacements())
                        .as(setup)
                        .containsEntry(ReplacementReason.UNFINISHED, 0L)
                        .containsEntry(ReplacementReason.RESET_FAILED, 0L);
            }
        }
    }

    private static long batched(MillpondDataSource pool) {
        return pool.readRoutes().getOrDefault(ReadRoute.BATCHED, 0L);
    }

    private static void note(
            Map<String, String> differences, String setup, int seed, List<String> expected, List<String> actual) {
        int first = Arrays.mismatch(expected.toArray(), actual.toArray());
        if (first >= 0) {
            String what = "%s: expected <%s> but got <%s>".formatted(setup, expected.get(first), actual.get(first));
            String example = "%n%s%n  with seed %d, after %s".formatted(what, seed, expected.subList(0, first));
            differences.merge(what, example, (one, other) -> one.length() <= other.length() ? one : other);
        }
    }

    /** Holds the session for a moment at a time, and leaves an insert id and a setting of its own on it. */
    private static void compete(MillpondDataSource pool, Playground ground, AtomicBoolean playing) throws SQLException {
        while (playing.get()) {
            try (Connection connection = pool.getConnection()) {
                connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
                connection.setReadOnly(false);
                connection.setAutoCommit(false);
                Db.execute(connection, "INSERT INTO " + ground.home + ".item (n) VALUES (1)");
                connection.rollback();
            }
        }
    }

    private static List<String> play(Game game, Playground ground, Connection connection, int seed, boolean raw)
            throws Exception {
        Player player = game.players().create(ground, connection, new Random(seed * 7919L));
        return ground.play(connection, raw, () -> player.steps(game.steps()));
    }
}
