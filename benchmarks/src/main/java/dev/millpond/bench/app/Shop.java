package dev.millpond.bench.app;

import dev.millpond.bench.Operation;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.support.TransactionTemplate;

/** A shop's tables, and what its code does with them through Spring. Each operation checks what it read. */
final class Shop {
    static final int PURCHASES_EACH = 5;

    private static final int CUSTOMERS = 10_000;

    private Shop() {}

    static void createTables(String url) {
        boolean postgres = url.startsWith("jdbc:postgresql:");
        String numbers = postgres ? "generate_series(1, %d) seq" : "seq_1_to_%d";
        var jdbc = new JdbcTemplate(new DriverManagerDataSource(url));
        for (String sql : """
                DROP TABLE IF EXISTS app_customer, app_purchase, app_transfer
                CREATE TABLE app_customer (id int PRIMARY KEY, name varchar(40), balance bigint)
                CREATE TABLE app_purchase (id int PRIMARY KEY, customer int, article varchar(40))
                CREATE TABLE app_transfer (payer int, payee int, amount bigint)
                CREATE INDEX app_purchase_customer ON app_purchase (customer)
                INSERT INTO app_customer SELECT seq, concat('customer ', seq), 1000000 FROM %s
                INSERT INTO app_purchase SELECT seq, 1 + floor((seq - 1) / %d), concat('article ', seq) FROM %s
                %s app_customer, app_purchase""".formatted(
                numbers.formatted(CUSTOMERS),
                PURCHASES_EACH,
                numbers.formatted(CUSTOMERS * PURCHASES_EACH),
                postgres ? "VACUUM ANALYZE" : "ANALYZE TABLE").lines().toList()) {
            jdbc.execute(sql);
        }
    }

    static int anyCustomer() {
        return 1 + ThreadLocalRandom.current().nextInt(CUSTOMERS);
    }

    static boolean oneInTen() {
        return ThreadLocalRandom.current().nextInt(10) == 0;
    }

    static Operation find(DataSource pool) {
        var jpa = new Jpa(pool);
        return _ -> {
            if (oneInTen()) {
                jpa.writing.executeWithoutResult(_ -> jpa.load().balance++);
            } else {
                jpa.reading.executeWithoutResult(_ -> jpa.load());
            }
        };
    }

    static Operation readOnlyFind(DataSource pool) {
        var jpa = new Jpa(pool);
        return _ -> jpa.reading.executeWithoutResult(_ -> jpa.load());
    }

    static Operation page(DataSource pool) {
        var jpa = new Jpa(pool);
        return _ -> jpa.reading.executeWithoutResult(_ -> {
            Customer customer = jpa.load();
            expect(PURCHASES_EACH, customer.purchases.size());
            expect(customer.id, 1 + (customer.purchases.getFirst().id - 1) / PURCHASES_EACH);
        });
    }

    static Operation template(DataSource pool) {
        var jdbc = new JdbcTemplate(pool);
        return _ -> {
            int id = anyCustomer();
            String sql = "SELECT id, name, balance FROM app_customer WHERE id = ?";
            expect("customer " + id, jdbc.queryForObject(sql, (row, _) -> row.getString(2), id));
        };
    }

    static Operation transfer(DataSource pool) {
        var jdbc = new JdbcTemplate(pool);
        var transactions = new TransactionTemplate(new DataSourceTransactionManager(pool));
        String move = "UPDATE app_customer SET balance = balance + ? WHERE id = ?";
        return _ -> transactions.executeWithoutResult(_ -> {
            int one = anyCustomer();
            int other = anyCustomer();
            // The lower id is always locked first, so that there are no deadlocks.
            int payer = Math.min(one, other);
            int payee = Math.max(one, other);
            Long balance = jdbc.queryForObject("SELECT balance FROM app_customer WHERE id = ?", Long.class, payer);
            expect(true, Objects.requireNonNull(balance) > 0);
            expect(1, jdbc.update(move, -1, payer));
            expect(1, jdbc.update(move, 1, payee));
            expect(1, jdbc.update("INSERT INTO app_transfer VALUES (?, ?, 1)", payer, payee));
        });
    }

    static void expect(Object expected, @Nullable Object actual) {
        if (!expected.equals(actual)) {
            throw new IllegalStateException("Expected " + expected + " but got " + actual);
        }
    }

    /** Hibernate and Spring's transactions, wired as Spring Boot wires them. */
    private static final class Jpa {
        final TransactionTemplate writing;
        final TransactionTemplate reading;
        private final EntityManager entities;

        Jpa(DataSource pool) {
            var bean = new LocalContainerEntityManagerFactoryBean();
            bean.setDataSource(pool);
            bean.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            bean.setManagedTypes(PersistenceManagedTypes.of(Customer.class.getName(), Purchase.class.getName()));
            bean.getJpaPropertyMap().put("jakarta.persistence.validation.mode", "none");
            bean.afterPropertiesSet();
            EntityManagerFactory factory = Objects.requireNonNull(bean.getObject());
            entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
            var manager = new JpaTransactionManager(factory);
            writing = new TransactionTemplate(manager);
            reading = new TransactionTemplate(manager);
            reading.setReadOnly(true);
        }

        Customer load() {
            int id = anyCustomer();
            Customer customer = entities.find(Customer.class, id);
            expect("customer " + id, customer.name);
            return customer;
        }
    }
}
