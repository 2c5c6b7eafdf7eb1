package dev.millpond.spring.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.TestRedis;
import dev.millpond.testkit.PostgresServer;
import io.micrometer.core.instrument.MeterRegistry;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The same application with one more line of settings. */
class ShopWithReplicaTest {
    @Test
    void findersUseTheReplicaAndNeverMissASave() {
        try (PostgresServer primary = PostgresServer.start();
                PostgresServer standby = primary.startStandby();
                ConfigurableApplicationContext app = SpringApplication.run(
                        Shop.class,
                        "--spring.main.banner-mode=off",
                        "--spring.main.web-application-type=none",
                        "--spring.datasource.url=" + primary.url(),
                        "--spring.datasource.username=" + primary.user(),
                        "--spring.datasource.password=" + primary.password(),
                        "--spring.datasource.hikari.pool-name=shop",
                        "--spring.datasource.millpond.replica-urls=" + standby.url(),
                        "--spring.flyway.locations=classpath:db/shop/{vendor}",
                        "--spring.data.redis.repositories.enabled=false",
                        "--spring.autoconfigure.exclude=" + TestRedis.AUTO_CONFIGURATION)) {
            var pool = (MillpondDataSource) app.getBean(DataSource.class);
            Customers customers = app.getBean(Customers.class);
            MeterRegistry meters = app.getBean(MeterRegistry.class);

            await().until(() -> {
                long before = pool.replicas().getFirst().reads();
                assertThat(customers.findById(customers.save(new Customer("Ada" + System.nanoTime())).id))
                        .isPresent();
                return pool.replicas().getFirst().reads() > before;
            });

            // As open-in-view does: one EntityManager, and so one connection, for a finder and then a save.
            EntityManagerFactory factory = app.getBean(EntityManagerFactory.class);
            await().until(() -> {
                try (EntityManager manager = factory.createEntityManager()) {
                    TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(manager));
                    long before = pool.replicas().getFirst().reads();
                    long count = customers.count();
                    boolean onReplica = pool.replicas().getFirst().reads() > before;
                    customers.save(new Customer("Cy" + System.nanoTime()));
                    assertThat(customers.count()).isEqualTo(count + 1);
                    return onReplica;
                } finally {
                    TransactionSynchronizationManager.unbindResource(factory);
                }
            });

            standby.setReplayPaused(true);
            assertThat(customers.findById(customers.save(new Customer("Bo")).id))
                    .isPresent();
            assertThat(meters.get("millpond.jdbc.replica.fallbacks")
                            .tags("pool", "shop", "reason", "behind")
                            .functionCounter()
                            .count())
                    .isPositive();
            await().until(() -> meters.get("millpond.jdbc.replica.lag.seconds")
                            .tag("pool", "shop-replica-1")
                            .gauge()
                            .value()
                    > 0.1);
        }
    }
}
