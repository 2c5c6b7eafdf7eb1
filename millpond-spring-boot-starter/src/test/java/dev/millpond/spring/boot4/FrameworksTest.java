package dev.millpond.spring.boot4;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.name;
import static org.jooq.impl.DSL.table;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.TestDatabase;
import dev.millpond.spring.TestDatabase.Upkeep;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Options;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.SelectKey;
import org.apache.ibatis.annotations.Update;
import org.apache.ibatis.cursor.Cursor;
import org.apache.ibatis.session.ExecutorType;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.FlywayException;
import org.jooq.SQLDialect;
import org.jooq.exception.IntegrityConstraintViolationException;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;
import org.mybatis.spring.SqlSessionFactoryBean;
import org.mybatis.spring.SqlSessionTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Flyway, jOOQ and MyBatis on real servers. */
@ParameterizedClass(name = "{0}, {1}")
@CsvSource({
    "POSTGRESQL, PLAIN",
    "POSTGRESQL, SHARING",
    "POSTGRESQL, PIPELINING",
    "MARIADB, PLAIN",
    "MARIADB, SHARING",
    "MARIADB, PIPELINING"
})
class FrameworksTest {
    private static final int INSTANCES = 3;

    private final TestDatabase database;
    private final boolean postgres;
    private final MillpondDataSource pool;

    enum Mode {
        PLAIN,
        SHARING,
        PIPELINING
    }

    FrameworksTest(TestDatabase database, Mode mode) {
        this.database = database;
        postgres = database == TestDatabase.POSTGRESQL;
        pool = database.pool(2 * INSTANCES, mode == Mode.SHARING);
        pool.setPipelining(mode == Mode.PIPELINING);
    }

    @BeforeEach
    void createNotes() {
        database.server()
                .execute("CREATE TABLE note (id " + (postgres ? "serial" : "int AUTO_INCREMENT")
                        + " PRIMARY KEY, body varchar(80) UNIQUE)");
    }

    @AfterEach
    void dropEverything() {
        pool.close();
        database.server().execute("DROP TABLE IF EXISTS note, note_history");
    }

    @Test
    void flywaysLockLetsOneOfSeveralInstancesMigrateAndIsThenFree(@TempDir Path scripts) throws Exception {
        flyway(scripts).baseline();
        String pause = postgres ? "SELECT pg_sleep(0.1);" : "SELECT SLEEP(0.1);";
        Files.writeString(scripts.resolve("V2__first.sql"), pause + "INSERT INTO note (body) VALUES (NULL);");
        long logins = database.upkeep(pool).logins();
        var together = new CyclicBarrier(INSTANCES);
        Callable<Integer> instance = () -> {
            Flyway flyway = flyway(scripts);
            together.await();
            return flyway.migrate().migrationsExecuted;
        };
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            int applied = 0;
            for (Future<Integer> result : threads.invokeAll(Collections.nCopies(INSTANCES, instance))) {
                applied += result.get();
            }
            assertThat(applied).isEqualTo(1);
        }
        assertThat(database.server().queryLong("SELECT count(*) FROM note")).isEqualTo(1);

        Files.writeString(scripts.resolve("V3__broken.sql"), "INSERT INTO nowhere VALUES (1);");
        assertThatThrownBy(flyway(scripts)::migrate)
                .isInstanceOf(FlywayException.class)
                .hasMessageContaining("nowhere");

        // Flyway takes locks and sets its session up, so resets are due. They must not cost a login.
        assertThat(database.upkeep(pool).logins()).isEqualTo(logins);
        if (postgres) {
            assertThat(database.server().queryLong("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"))
                    .isZero();
        } else {
            String lock = "Flyway-" + "`millpond`.`note_history`".hashCode();
            assertThat(database.server().queryLong("SELECT IS_FREE_LOCK('" + lock + "')"))
                    .isEqualTo(1);
        }
    }

    private Flyway flyway(Path scripts) {
        return Flyway.configure()
                .dataSource(pool)
                .table("note_history")
                .locations("filesystem:" + scripts)
                // A session's lock, as on MariaDB: the harder kind for a pool.
                .configuration(Map.of("flyway.postgresql.transactional.lock", "false"))
                .load();
    }

    @Test
    void jooqNeedsNoResetLoginOrPin() throws SQLException {
        var sql = DSL.using(pool, postgres ? SQLDialect.POSTGRES : SQLDialect.MARIADB);
        var note = table(name("note"));
        var id = field(name("id"), Integer.class);
        var body = field(name("body"), String.class);
        Upkeep before = database.upkeep(pool);

        assertThat(sql.insertInto(note, body).values("it's").returningResult(id).fetchSingle(id))
                .isEqualTo(1);
        sql.batch(sql.insertInto(note, body).values("?")).bind("b").bind("c").execute();
        sql.transaction(outer -> {
            outer.dsl().selectFrom(note).where(id.eq(2)).forUpdate().fetch();
            outer.dsl().update(note).set(body, DSL.upper(body)).where(id.eq(2)).execute();
            assertThatThrownBy(() -> outer.dsl().transaction(inner -> {
                        inner.dsl().deleteFrom(note).where(id.eq(1)).execute();
                        inner.dsl().insertInto(note, body).values("c").execute();
                    }))
                    .isInstanceOf(IntegrityConstraintViolationException.class);
        });
        sql.insertInto(note, id, body)
                .values(3, "x")
                .onConflict(id)
                .doUpdate()
                .set(body, "d")
                .execute();
        try (var rows = sql.select(body, DSL.rowNumber().over().orderBy(id))
                .from(note)
                .orderBy(id)
                .fetchSize(2)
                .fetchLazy()) {
            assertThat(rows.stream().map(row -> row.value2() + row.value1())).containsExactly("1it's", "2B", "3d");
        }

        assertThat(database.upkeep(pool)).isEqualTo(before);
    }

    interface Notes {
        @Insert("INSERT INTO note (body) VALUES (#{body})")
        @Options(useGeneratedKeys = true, keyProperty = "id", keyColumn = "id")
        void add(Map<String, Object> note);

        @Insert("INSERT INTO note (body) VALUES (#{body})")
        @SelectKey(
                databaseId = "POSTGRESQL",
                statement = "SELECT lastval()",
                keyProperty = "id",
                before = false,
                resultType = int.class)
        @SelectKey(
                databaseId = "MARIADB",
                statement = "SELECT LAST_INSERT_ID()",
                keyProperty = "id",
                before = false,
                resultType = int.class)
        void addThenAskForTheId(Map<String, Object> note);

        @Update("UPDATE note SET body = CONCAT(body, '!') WHERE id = #{id}")
        void stress(int id);

        @Select("SELECT body FROM note WHERE id = #{id}")
        String body(int id);

        @Select("SELECT body FROM note ORDER BY id")
        @Options(fetchSize = 2)
        Cursor<String> all();
    }

    @Test
    void myBatisNeedsNoResetLoginOrPin() throws Exception {
        Notes notes = notes(ExecutorType.REUSE);
        Notes batched = notes(ExecutorType.BATCH);
        var transaction = new TransactionTemplate(new JdbcTransactionManager(pool));
        Upkeep before = database.upkeep(pool);

        Map<String, Object> first = note("a");
        notes.add(first);
        assertThat(first.get("id")).hasToString("1");
        transaction.executeWithoutResult(status -> List.of("b", "c").forEach(body -> batched.add(note(body))));
        transaction.executeWithoutResult(status -> notes.stress(2));
        transaction.executeWithoutResult(status -> {
            notes.stress(3);
            status.setRollbackOnly();
        });
        List<String> bodies = new ArrayList<>();
        transaction.executeWithoutResult(status -> notes.all().forEach(bodies::add));
        assertThat(bodies).containsExactly("a", "b!", "c");

        assertThat(database.upkeep(pool)).isEqualTo(before);
    }

    @Test
    void myBatisSelectKeyGivesEachCallerItsOwnId() throws Exception {
        Notes notes = notes(ExecutorType.SIMPLE);
        // With sharing, the first such query teaches the pool to keep a session after an insert.
        new TransactionTemplate(new JdbcTransactionManager(pool))
                .executeWithoutResult(status -> notes.addThenAskForTheId(note("first")));
        List<Callable<Void>> callers = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            Map<String, Object> note = note("n" + i);
            callers.add(() -> {
                notes.addThenAskForTheId(note);
                assertThat(notes.body((Integer) note.get("id"))).isEqualTo(note.get("body"));
                return null;
            });
        }
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Void> result : threads.invokeAll(callers)) {
                result.get();
            }
        }
    }

    @Test
    void onAnExhaustedPoolEachCallerReadsItsOwnRowAndItsOwnWrites() throws Exception {
        var sql = DSL.using(pool, postgres ? SQLDialect.POSTGRES : SQLDialect.MARIADB);
        var client = JdbcClient.create(pool);
        Notes notes = notes(ExecutorType.SIMPLE);
        var transaction = new TransactionTemplate(new JdbcTransactionManager(pool));
        IntStream.range(0, TestDatabase.CROWD).forEach(caller -> notes.add(note("n" + (caller + 1))));
        List<IntFunction<String>> readers = List.of(
                notes::body,
                id -> client.sql("SELECT body FROM note WHERE id = ?")
                        .param(id)
                        .query(String.class)
                        .single(),
                id -> sql.select(field(name("body"), String.class))
                        .from(table(name("note")))
                        .where(field(name("id"), Integer.class).eq(id))
                        .fetchSingle()
                        .value1());

        for (IntFunction<String> reader : readers) {
            IntConsumer work = caller -> {
                int id = caller + 1;
                assertThat(reader.apply(id)).isEqualTo("n" + id);
                transaction.executeWithoutResult(status -> {
                    notes.stress(id);
                    assertThat(readers.get(caller % 2).apply(id)).isEqualTo("n" + id + "!");
                    status.setRollbackOnly();
                });
            };
            if (pool.isPipelining()) {
                TestDatabase.untilBatched(pool, work);
            } else {
                TestDatabase.together(work);
            }
        }
    }

    private Notes notes(ExecutorType executor) throws Exception {
        var factory = new SqlSessionFactoryBean();
        factory.setDataSource(pool);
        factory.setDatabaseIdProvider(source -> database.name());
        var sessions = new SqlSessionTemplate(factory.getObject(), executor);
        sessions.getConfiguration().addMapper(Notes.class);
        return sessions.getMapper(Notes.class);
    }

    private static Map<String, Object> note(String body) {
        return new HashMap<>(Map.of("body", body));
    }
}
