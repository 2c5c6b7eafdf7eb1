package dev.millpond.spring.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.TestDatabase;
import dev.millpond.spring.TestDatabase.Upkeep;
import dev.millpond.spring.TestRedis;
import dev.millpond.testkit.FaultRelay;
import dev.millpond.testkit.SqlServer;
import io.micrometer.core.instrument.MeterRegistry;
import jakarta.persistence.EntityManagerFactory;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.hibernate.SessionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.function.Executable;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.SpringVersion;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.DataAccessResourceFailureException;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.dao.TransientDataAccessResourceException;
import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Sort;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Runs the whole application, with HikariCP on the class path, on real servers. */
class ShopTest {
    private static final int POOL_SIZE = 3;

    @Nested
    class OnPostgres extends Behaviour {
        OnPostgres() {
            super(TestDatabase.POSTGRESQL, null);
        }
    }

    @Nested
    class OnMariaDb extends Behaviour {
        OnMariaDb() {
            super(TestDatabase.MARIADB, null);
        }
    }

    @Nested
    class OnPostgresWithSharing extends SharingBehaviour {
        OnPostgresWithSharing() {
            super(TestDatabase.POSTGRESQL, "connection-sharing");
        }
    }

    @Nested
    class OnPostgresWithPipelining extends PipeliningBehaviour {
        OnPostgresWithPipelining() {
            super(TestDatabase.POSTGRESQL);
        }
    }

    @Nested
    class OnMariaDbWithPipelining extends PipeliningBehaviour {
        OnMariaDbWithPipelining() {
            super(TestDatabase.MARIADB);
        }
    }

    abstract static class PipeliningBehaviour extends SharingBehaviour {
        PipeliningBehaviour(TestDatabase database) {
            super(database, "pipelining");
        }

        @Test
        void onAnExhaustedPoolEachCallerFindsItsOwnEntityAsItLastWroteIt() {
            int[] versions = new int[TestDatabase.CROWD];
            List<Customer> saved = customers.saveAll(IntStream.range(0, versions.length)
                    .mapToObj(i -> new Customer("c" + i, "item" + i))
                    .toList());
            TestDatabase.untilBatched(pool, caller -> {
                long id = saved.get(caller).id;
                inTransaction(template -> template.setReadOnly(true), () -> {
                    Customer found = customers.findById(id).orElseThrow();
                    assertThat(found.version).isEqualTo(versions[caller]);
                    assertThat(found.purchases).extracting("item").containsExactly("item" + caller);
                });
                String name = "c" + caller + "v" + ++versions[caller];
                inTransaction(defaults -> {}, () -> {
                    customers.findById(id).orElseThrow().name = name;
                    assertThat(customers.findByName(name).id).isEqualTo(id);
                });
                assertThat(customers.findByName(name).version).isEqualTo(versions[caller]);
            });
        }
    }

    abstract static class SharingBehaviour extends Behaviour {
        SharingBehaviour(TestDatabase database, String setting) {
            super(database, setting);
        }

        /** Hibernate draws each block of fifty ids under a lock. */
        @Test
        void aCrowdThatUsesUpBlocksOfIdsDoesNotStall() throws Exception {
            TestDatabase.together(caller -> inTransaction(defaults -> {}, () -> {
                for (int i = 0; i < 14; i++) {
                    customers.save(new Customer("c" + caller + "-" + i));
                    if (i == 6) {
                        customers.flush();
                    }
                }
            }));

            assertThat(customers.count()).isEqualTo(14L * TestDatabase.CROWD);
        }

        @Test
        void openInViewServesFarMoreRequestsAtOnceThanThereAreConnections() throws Throwable {
            if (pool.isPipelining()) {
                // A crowd opens lanes, whose logins would count as upkeep.
                assertRequestsOverlap(10 * POOL_SIZE);
            } else {
                withoutUpkeep(() -> assertRequestsOverlap(10 * POOL_SIZE));
            }
        }
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Behaviour {
        private final TestDatabase database;
        private final boolean sharing;
        private final String setting;
        private final HttpClient http = HttpClient.newHttpClient();
        private SqlServer server;
        private FaultRelay relay;
        private ConfigurableApplicationContext app;
        MillpondDataSource pool;
        Customers customers;
        private JdbcTemplate jdbc;

        /** The setting is one of the two that turn sharing on, or null. */
        Behaviour(TestDatabase database, String setting) {
            this.database = database;
            this.sharing = setting != null;
            this.setting = sharing ? setting : "enabled";
        }

        @BeforeAll
        void start() {
            server = database.server();
            database.prepare();
            relay = FaultRelay.to(server);
            app = SpringApplication.run(
                    Shop.class,
                    "--spring.main.banner-mode=off",
                    "--server.address=127.0.0.1",
                    "--server.port=0",
                    "--spring.threads.virtual.enabled=true",
                    "--spring.datasource.url=" + server.url(relay),
                    "--spring.datasource.username=" + server.user(),
                    "--spring.datasource.password=" + server.password(),
                    "--spring.datasource.hikari.pool-name=shop",
                    "--spring.datasource.hikari.maximum-pool-size=" + POOL_SIZE,
                    "--spring.datasource.hikari.connection-init-sql=" + TestDatabase.RECORD_START,
                    "--spring.datasource.millpond." + setting + "=true",
                    "--spring.flyway.locations=classpath:db/shop/{vendor}",
                    "--spring.flyway.baseline-on-migrate=true",
                    "--spring.flyway.baseline-version=0",
                    "--spring.jpa.open-in-view=true",
                    "--spring.jpa.hibernate.ddl-auto=validate",
                    "--spring.jpa.properties.hibernate.jdbc.batch_size=20",
                    "--spring.data.redis.repositories.enabled=false",
                    "--spring.autoconfigure.exclude=" + TestRedis.AUTO_CONFIGURATION);
            pool = (MillpondDataSource) app.getBean(DataSource.class);
            customers = app.getBean(Customers.class);
            jdbc = app.getBean(JdbcTemplate.class);
        }

        @AfterAll
        void closingTheApplicationEndsItsSessions() {
            http.close();
            app.close();
            assertThat(pool.isClosed()).isTrue();
            await().pollDelay(Duration.ZERO).until(() -> server.sessions() == 0);
            relay.close();
        }

        @BeforeEach
        void empty() {
            server.execute("DELETE FROM purchase", "DELETE FROM customer");
        }

        @Test
        void everydayHibernateWorkNeedsNoResetLoginOrPin() throws Throwable {
            withoutUpkeep(() -> {
                customers.saveAll(IntStream.range(0, 60)
                        .mapToObj(i -> new Customer("c" + i, "tea"))
                        .toList());
                inTransaction(defaults -> {}, () -> customers.findLockedByName("c7").name = "Zoë's");
                assertThat(customers.findByName("Zoë's").version).isEqualTo(1);
                var page = customers.findByNameContainingIgnoreCase("C", PageRequest.of(1, 10, Sort.by("id")));
                assertThat(page.getTotalElements()).isEqualTo(59);
                assertThat(page.getContent().getFirst().name).isEqualTo("c11");
                inTransaction(template -> template.setTimeout(60), () -> {
                    try (var found = customers.streamByNameIn(List.of("c1", "c2"))) {
                        found.toList().forEach(customers::delete);
                    }
                });
                assertThatThrownBy(() -> customers.save(new Customer("c3")))
                        .isInstanceOf(DataIntegrityViolationException.class);
            });
            assertThat(server.queryLong("SELECT count(*) FROM purchase")).isEqualTo(58);
        }

        @Test
        void aChangeToTheSessionIsCountedAsUpkeep() throws SQLException {
            Upkeep before = database.upkeep(pool);
            jdbc.execute("CREATE TEMPORARY TABLE scratch (n int)");
            Upkeep after = database.upkeep(pool);
            assertThat(after.loginsAndResets()).isEqualTo(before.loginsAndResets() + 1);
            assertThat(after.pins().equals(before.pins())).isEqualTo(!sharing);
        }

        @Test
        void anInnerTransactionOfItsOwnOutlivesTheOuterRollback() throws Throwable {
            withoutUpkeep(() -> assertThatThrownBy(() -> inTransaction(defaults -> {}, () -> {
                        customers.saveAndFlush(new Customer("outer"));
                        inTransaction(
                                inner -> inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW),
                                () -> {
                                    assertThat(customers.findByName("outer")).isNull();
                                    customers.save(new Customer("inner"));
                                });
                        assertThat(customers.findByName("outer")).isNotNull();
                        throw new IllegalStateException("declined");
                    }))
                    .hasMessage("declined"));
            assertThat(names()).containsExactly("inner");
        }

        @Test
        void aNestedTransactionRollsBackAlone() throws Throwable {
            var nested = new TransactionTemplate(managerWithSavepoints());
            nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);
            withoutUpkeep(() -> nested.executeWithoutResult(outer -> {
                customers.saveAndFlush(new Customer("before"));
                assertThatThrownBy(() -> nested.executeWithoutResult(status -> {
                            insert(-1, "undone");
                            insert(-2, "before");
                        }))
                        .isInstanceOf(DataIntegrityViolationException.class);
                nested.executeWithoutResult(status -> insert(-3, "kept"));
                customers.save(new Customer("after"));
            }));
            assertThat(names()).containsExactly("after", "before", "kept");
        }

        @Test
        void readOnlyHoldsInItsTransactionAndEndsWithIt() throws Throwable {
            withoutUpkeep(() -> {
                for (int i = 0; i < 2 * POOL_SIZE; i++) {
                    assertThatThrownBy(() -> inTransaction(t -> t.setReadOnly(true), () -> insert(-99, "refused")))
                            .isInstanceOf(DataAccessException.class)
                            .rootCause()
                            .extracting(cause -> ((SQLException) cause).getSQLState())
                            .isEqualTo("25006");
                    customers.save(new Customer("c" + i));
                    assertThat(customers.count()).isEqualTo(i + 1);
                }
            });
        }

        @Test
        void anIsolationLevelHoldsInItsTransactionAndEndsWithIt() throws Throwable {
            String query = database == TestDatabase.POSTGRESQL ? "SHOW transaction_isolation" : "SELECT @@tx_isolation";
            String usual = jdbc.queryForObject(query, String.class);
            withoutUpkeep(() -> {
                inTransaction(
                        template -> template.setIsolationLevel(TransactionDefinition.ISOLATION_SERIALIZABLE),
                        () -> assertThat(jdbc.queryForObject(query, String.class))
                                .isEqualToIgnoringCase("serializable"));
                for (int i = 0; i < POOL_SIZE; i++) {
                    assertThat(jdbc.queryForObject(query, String.class)).isEqualTo(usual);
                }
            });
        }

        @Test
        void openInViewLoadsLazily() throws Throwable {
            withoutUpkeep(() -> assertRequestsOverlap(POOL_SIZE));
        }

        @Test
        void anExhaustedPoolGivesTheExceptionsThatHandlersKnow() throws SQLException {
            database.upkeep(pool);
            List<Connection> holders = new ArrayList<>();
            try {
                for (int i = 0; i < POOL_SIZE; i++) {
                    holders.add(pool.getConnection());
                    holders.getLast().setAutoCommit(false);
                    holders.getLast()
                            .createStatement()
                            .execute("INSERT INTO customer VALUES (-" + i + ", '" + i + "', 0)");
                }
                pool.setConnectionTimeout(100);
                assertThatThrownBy(() -> insert(-99, "late")).isInstanceOf(CannotGetJdbcConnectionException.class);
                assertThatThrownBy(() -> new JdbcTemplate(pool).update("DELETE FROM customer"))
                        .isInstanceOf(
                                sharing
                                        ? TransientDataAccessResourceException.class
                                        : CannotGetJdbcConnectionException.class);
                assertThatThrownBy(() -> customers.save(new Customer("late")))
                        .isInstanceOf(CannotCreateTransactionException.class);
                assertThatThrownBy(() -> customers.existsById(-99L))
                        .isInstanceOf(
                                (sharing && database == TestDatabase.POSTGRESQL) || setting.equals("connection-sharing")
                                        ? DataAccessResourceFailureException.class
                                        : CannotCreateTransactionException.class);
            } finally {
                pool.setConnectionTimeout(30_000);
                for (Connection holder : holders) {
                    holder.close();
                }
            }
        }

        @Test
        void healthFollowsTheDatabase() throws SQLException {
            database.upkeep(pool);
            assertThat(get("/actuator/health").join()).contains("\"UP\"");
            pool.setConnectionTimeout(200);
            relay.swallowLogins(1_000);
            relay.cutAll();
            try {
                assertThat(get("/actuator/health").join()).contains("\"DOWN\"");
            } finally {
                relay.swallowLogins(0);
                relay.cutAll();
                pool.setConnectionTimeout(30_000);
            }
            assertThat(get("/actuator/health").join()).contains("\"UP\"");
            pool.evictAll();
        }

        @Test
        void bootsAndHikarisMetersShowThePool() throws SQLException {
            database.upkeep(pool);
            var meters = app.getBean(MeterRegistry.class);
            var usage = meters.get("hikaricp.connections.usage").tag("pool", "shop");
            long loans = usage.timer().count();
            inTransaction(defaults -> {}, () -> {
                customers.saveAndFlush(new Customer("holds a connection"));
                for (String family : List.of("jdbc.connections.", "hikaricp.connections.")) {
                    assertThat(List.of("active", "idle", "min", "max"))
                            .map(name -> (int) meters.get(family + name).gauge().value())
                            .containsExactly(1, POOL_SIZE - 1, POOL_SIZE, POOL_SIZE);
                }
            });
            assertThat(usage.timer().count()).isGreaterThan(loans);
        }

        void assertRequestsOverlap(int requests) {
            for (int i = 0; i < requests; i++) {
                customers.save(new Customer("c" + i, "item" + i));
            }
            app.getBean(Shop.class).slowCall = new CyclicBarrier(requests);
            var replies = IntStream.range(0, requests)
                    .mapToObj(i -> get("/purchases/c" + i))
                    .toList();
            for (int i = 0; i < requests; i++) {
                assertThat(replies.get(i).join()).isEqualTo("[\"item" + i + "\"]");
            }
        }

        void withoutUpkeep(Executable work) throws Throwable {
            Upkeep before = database.upkeep(pool);
            work.execute();
            assertThat(database.upkeep(pool)).isEqualTo(before);
        }

        void inTransaction(Consumer<TransactionTemplate> options, Runnable work) {
            var template = new TransactionTemplate(app.getBean(PlatformTransactionManager.class));
            options.accept(template);
            template.executeWithoutResult(status -> work.run());
        }

        /** JPA's transaction manager has no savepoints. Hibernate's has, and Spring 7 moved it. */
        private PlatformTransactionManager managerWithSavepoints() throws Exception {
            String home = SpringVersion.getVersion().startsWith("6.") ? "hibernate5" : "jpa.hibernate";
            var manager = Class.forName("org.springframework.orm." + home + ".HibernateTransactionManager")
                    .asSubclass(AbstractPlatformTransactionManager.class)
                    .getConstructor(SessionFactory.class)
                    .newInstance(app.getBean(EntityManagerFactory.class));
            new BeanWrapperImpl(manager).setPropertyValue("dataSource", pool);
            manager.setNestedTransactionAllowed(true);
            return manager;
        }

        private void insert(long id, String name) {
            jdbc.update("INSERT INTO customer VALUES (?, ?, 0)", id, name);
        }

        private List<String> names() {
            return jdbc.queryForList("SELECT name FROM customer ORDER BY name", String.class);
        }

        private CompletableFuture<String> get(String path) {
            var uri = URI.create("http://127.0.0.1:" + app.getEnvironment().getProperty("local.server.port") + path);
            return http.sendAsync(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString())
                    .thenApply(HttpResponse::body);
        }
    }
}
