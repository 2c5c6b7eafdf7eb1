package dev.millpond.jdbc;

import static dev.millpond.jdbc.CatalogTest.connect;
import static dev.millpond.jdbc.CatalogTest.resets;
import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Random;

/** Random {@link Chain}s through a pool of one. Set {@code millpond.seed} for others. */
class HiddenEffectsPropertyTest {
    private static final long SEED = Long.getLong("millpond.seed", 15);

    @OnEveryDriver
    void theNextBorrowerHasANewLoginsState(Db db) throws Exception {
        check(db, true);
    }

    @OnEveryDriver
    void chainsWithNoEffectCauseNoReset(Db db) throws Exception {
        check(db, false);
    }

    @SuppressWarnings("EnumOrdinal") // Any number that differs by driver will do.
    private static void check(Db db, boolean effects) throws SQLException {
        var random = new Random(SEED + db.ordinal());
        boolean postgres = db == Db.POSTGRESQL;
        try (var box = new Sandbox(db);
                Connection owner = connect(box)) {
            String state = box.pick(
                    """
                    SELECT concat_ws(' ', nullif(current_setting('app.mark', true), ''), current_setting('lock_timeout'),
                        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
                        (SELECT count(*) FROM pg_listening_channels()), to_regclass('scratch'))""",
                    "SELECT CONCAT_WS(' ', @mark, @@lock_wait_timeout, IS_USED_LOCK(CONCAT('chain', CONNECTION_ID())))");
            String pristine = query(owner, state);
            MillpondDataSource pool = box.pool(1);
            for (int i = 0; i < Chain.links(postgres).size(); i++) {
                var chain = new Chain(postgres, random, "c" + i, effects, i);
                for (String definition : chain.definitions) {
                    execute(owner, definition);
                }
                try (Connection raw = connect(box)) {
                    run(chain, raw);
                    assertThat(!query(raw, state).equals(pristine))
                            .as("with no pool: %s", chain)
                            .isEqualTo(effects);
                }
                // First with its names unknown, and then with them known.
                for (int use = 0; use < 2; use++) {
                    try (Connection connection = pool.getConnection()) {
                        run(chain, connection);
                    }
                    assertThat(Sandbox.query(pool, state)).as("%s", chain).isEqualTo(pristine);
                    if (!effects) {
                        assertThat(resets(pool)).as("%s", chain).isZero();
                    }
                }
            }
            assertThat(pool.stats().opened()).isEqualTo(1);
        }
    }

    private static void run(Chain chain, Connection connection) throws SQLException {
        for (String statement : chain.statements) {
            execute(connection, statement);
        }
    }
}
