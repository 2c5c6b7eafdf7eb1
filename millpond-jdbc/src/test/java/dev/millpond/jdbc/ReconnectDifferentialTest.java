package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.Playground.Driver;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/**
 * {@link DifferentialTest}'s sequences, with the pool's session killed at one step. The calls after that answer as on a raw
 * connection that lives on, up to the first that fails. None gives another answer in silence.
 *
 * <p>{@code -Dmillpond.sequences=200} searches further, and also finds the quirks that {@link DifferentialTest} lists.
 */
class ReconnectDifferentialTest {
    private static final int SEQUENCES = Integer.getInteger("millpond.sequences", 12);
    private static final int STEPS = 30;
    private static final List<Player.Factory> PLAYERS =
            List.of(SettingsPlayer::new, ResultsPlayer::new, ValuesPlayer::new, ReadsPlayer::new, CallsPlayer::new);

    @OnEveryDriver
    void aKilledSessionGivesTheSameAnswersOrAnError(Db db) throws Exception {
        var box = new Sandbox(db);
        var silent = new ArrayList<String>();
        int unnoticed = 0;
        try (var ground = new Playground(Driver.valueOf(db.name()), Way.DIRECT, box)) {
            List<Long> spared = box.sessions();
            MillpondDataSource pool = ground.pool();
            for (int seed = 0; seed < SEQUENCES * PLAYERS.size(); seed++) {
                List<String> expected = play(ground, ground.connect(), seed, true, () -> {});
                List<String> actual = play(ground, pool.getConnection(), seed, false, () -> killAllBut(box, spared));
                int first = Arrays.mismatch(expected.toArray(), actual.toArray());
                if (first < 0) {
                    unnoticed++;
                } else if (!isHonest(expected.get(first), actual.get(first))) {
                    silent.add("%nexpected <%s> but got <%s>%n  with seed %d, after %s"
                            .formatted(expected.get(first), actual.get(first), seed, expected.subList(0, first)));
                }
            }
        }
        assertThat(silent).isEmpty();
        assertThat(unnoticed).as("sequences that noticed nothing").isGreaterThan(SEQUENCES * PLAYERS.size() / 3);
    }

    /**
     * Warnings go with a dead connection, drivers close what was open on it when they please, and a new statement may run where
     * the old one refused.
     */
    private static boolean isHonest(String expected, String actual) {
        return actual.contains("error")
                || actual.equals("isValid: false")
                || actual.equals("warnings: []")
                || actual.contains("isClosed")
                || expected.endsWith("error 55000 0");
    }

    private static void killAllBut(Sandbox box, List<Long> spared) throws SQLException {
        var doomed = new ArrayList<>(box.sessions());
        doomed.removeAll(spared);
        for (long session : doomed) {
            box.kill(session);
        }
        Sandbox.eventually(() -> Collections.disjoint(doomed, box.sessions()));
    }

    private static List<String> play(Playground ground, Connection connection, int seed, boolean raw, Caller.Work fault)
            throws Exception {
        var random = new Random(seed * 7919L);
        int before = random.nextInt(STEPS - 5);
        Player player = PLAYERS.get(seed % PLAYERS.size()).create(ground, connection, random);
        return ground.play(connection, raw, () -> {
            player.steps(before);
            fault.run();
            return player.steps(STEPS - before);
        });
    }
}
