package dev.millpond.bench.spring;

import static dev.millpond.bench.Service.POSTGRES;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.bench.jdbc.Pools;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import javax.sql.DataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.support.TransactionTemplate;

/** The pool beneath Spring's transactions and Hibernate, wired as Spring Boot wires them. */
public final class SpringSuite implements Suite {
    private static final int CALLERS = 200;
    private static final int SIZE = 10;
    private static final int ACCOUNTS = 10_000;

    @Override
    public List<Benchmark> benchmarks() {
        return List.of(Benchmark.of(
                        "spring/hibernate",
                        "200 callers load an entity in a Spring transaction, and one in ten updates it; pool 10, PostgreSQL")
                .needs(POSTGRES)
                // Sends Hibernate's start-up messages to the silent logger.
                .jvmFlags("-Dorg.jboss.logging.provider=slf4j")
                .millpond(trial -> run(trial, Pools.millpond(trial.url(POSTGRES), SIZE)))
                .peer("HikariCP", trial -> run(trial, Pools.hikari(trial.url(POSTGRES), SIZE)))
                .target(0.95));
    }

    private static Measurement run(Trial trial, DataSource pool) throws InterruptedException {
        new JdbcTemplate(pool).execute("""
                DROP TABLE IF EXISTS spring_account;
                CREATE TABLE spring_account (id int PRIMARY KEY, owner text, balance bigint);
                INSERT INTO spring_account SELECT n, 'owner ' || n, 0 FROM generate_series(1, %d) n;
                ANALYZE spring_account""".formatted(ACCOUNTS));
        EntityManagerFactory factory = hibernate(pool);
        EntityManager entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
        var manager = new JpaTransactionManager(factory);
        var writing = new TransactionTemplate(manager);
        var reading = new TransactionTemplate(manager);
        reading.setReadOnly(true);
        return trial.callers(CALLERS).loop(_ -> {
            int id = 1 + ThreadLocalRandom.current().nextInt(ACCOUNTS);
            if (id % 10 == 0) {
                writing.executeWithoutResult(_ -> entities.find(Account.class, id).balance++);
            } else {
                Objects.requireNonNull(reading.execute(_ -> entities.find(Account.class, id)));
            }
        });
    }

    private static EntityManagerFactory hibernate(DataSource pool) {
        var factory = new LocalContainerEntityManagerFactoryBean();
        factory.setDataSource(pool);
        factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
        factory.setManagedTypes(PersistenceManagedTypes.of(Account.class.getName()));
        factory.getJpaPropertyMap().put("jakarta.persistence.validation.mode", "none");
        factory.afterPropertiesSet();
        return Objects.requireNonNull(factory.getObject());
    }
}
