package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.PropertyBlock.Entry;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.util.StringUtils;

/**
 * Gives a pool its settings from Boot's properties. Millpond's own go through {@link MillpondDataSource#set}, which is
 * strict. HikariCP's go through {@link MillpondDataSource#load(Properties)}, where they mean what they meant there.
 */
final class DataSourceSettings {
    static final String OURS = "spring.datasource.millpond";
    static final String HIKARI = "spring.datasource.hikari";
    static final List<String> OTHER_POOLS =
            List.of("spring.datasource.tomcat", "spring.datasource.dbcp2", "spring.datasource.oracleucp");

    private static final Set<String> STARTER_KEYS = Set.of("enabled", "meternames");

    /** Boot's {@code DataSourceProperties} often share a prefix with the pool that is made from them. */
    private static final Set<String> BOOTS_KEYS =
            Set.of("type", "name", "generateuniquename", "jndiname", "embeddeddatabaseconnection", "connectionfetch");

    private final MillpondDataSource pool;
    private final List<String> faults = new ArrayList<>();

    private DataSourceSettings(MillpondDataSource pool) {
        this.pool = pool;
    }

    /** The pool that stands in for Boot's. */
    static MillpondDataSource create(Binder binder, BootJdbc.Details details) {
        var pool = new MillpondDataSource();
        pool.setPoolName(details.given("Name"));

        var settings = new DataSourceSettings(pool);
        var ours = new PropertyBlock(binder, OURS);
        ours.others.removeIf(entry -> STARTER_KEYS.contains(PropertyBlock.plain(entry.key())));
        settings.applyStrictly(ours);
        boolean locatedByOurs = settings.isLocated();
        // Ours go first, since HikariCP's limits depend on each other, and then displace their namesakes.
        var hikari = new PropertyBlock(binder, HIKARI);
        ours.settings.keySet().forEach(key -> hikari.settings.remove(key.equals("url") ? "jdbc-url" : key));
        hikari.driverProperties.keySet().removeAll(ours.driverProperties.keySet());
        settings.applyAsHikari(hikari);
        for (String prefix : OTHER_POOLS) {
            new PropertyBlock(binder, prefix)
                    .entries()
                    .forEach(entry -> Log.warn(entry.written() + " is ignored: it is a setting of another pool."));
        }
        if (details.areFromProperties()) {
            settings.fillGapsFrom(details, locatedByOurs);
        } else {
            settings.connectWith(details);
        }
        settings.attempt("", pool::validate);
        settings.finish();
        return pool;
    }

    /** Binds a pool that the application declared with {@code @ConfigurationProperties}. */
    static void bind(MillpondDataSource pool, PropertyBlock block, boolean writtenForHikari) {
        var settings = new DataSourceSettings(pool);
        if (writtenForHikari) {
            settings.applyAsHikari(block);
        } else {
            block.others.removeIf(DataSourceSettings::isAnotherBeans);
            settings.applyStrictly(block);
        }
        settings.finish();
    }

    private static boolean isAnotherBeans(Entry entry) {
        String key = PropertyBlock.plain(entry.key());
        if (BOOTS_KEYS.contains(key) || STARTER_KEYS.contains(key)) {
            return true;
        }
        // A nested key may be another bean's, and a variable anyone's: Kubernetes sets ORDERS_PORT for a service.
        boolean foreign = entry.key().contains(".") || entry.isVariable();
        if (foreign) {
            Log.warn(entry.written() + " is ignored by the pool, which has no such setting.");
        }
        return foreign;
    }

    private void applyStrictly(PropertyBlock block) {
        pool.getDataSourceProperties().putAll(block.driverProperties);
        for (Entry entry : block.entries()) {
            String name = entry.isVariable() ? entry.key().replace('.', '-') : entry.key();
            attempt(entry.written() + ": ", () -> pool.set(name, entry.value()));
        }
    }

    private void applyAsHikari(PropertyBlock block) {
        pool.getDataSourceProperties().putAll(block.driverProperties);
        var properties = new Properties();
        block.entries().forEach(entry -> properties.put(entry.written(), entry.value()));
        try {
            pool.load(properties);
        } catch (IllegalArgumentException refusal) {
            // A heading, and then a line for each fault.
            String.valueOf(refusal.getMessage()).lines().skip(1).forEach(line -> faults.add(line.strip()));
        }
    }

    /** A service connection (Docker Compose, Testcontainers) outranks every property, as it does for HikariCP. */
    private void connectWith(BootJdbc.Details details) {
        pool.setJdbcUrl(details.get("JdbcUrl"));
        pool.setDriverClassName(details.get("DriverClassName"));
        pool.setUsername(details.get("Username"));
        pool.setPassword(details.get("Password"));
    }

    private boolean isLocated() {
        return StringUtils.hasText(pool.getJdbcUrl())
                || StringUtils.hasText(pool.getDataSourceClassName())
                || StringUtils.hasText(pool.getDataSourceJNDI());
    }

    /** Asks Boot's beans and not the environment, since applications replace those or decrypt what is in them. */
    private void fillGapsFrom(BootJdbc.Details details, boolean locatedByOurs) {
        boolean located = isLocated();
        if (!located) {
            // Boot knows the embedded databases' URLs, and explains a missing one.
            pool.setJdbcUrl(details.get("JdbcUrl"));
        } else if (!StringUtils.hasText(pool.getJdbcUrl()) && details.given("Url") != null) {
            addUrlFrom(details, locatedByOurs);
        }
        if (pool.getDriverClassName() == null) {
            // Boot guesses the driver from its own URL, which may not be the one in force.
            pool.setDriverClassName(located ? details.given("DriverClassName") : details.get("DriverClassName"));
        }
        if (pool.getUsername() == null) {
            pool.setUsername(login(details, "Username", locatedByOurs));
        }
        if (pool.getPassword() == null) {
            pool.setPassword(login(details, "Password", locatedByOurs));
        }
    }

    /** Beside a data source class the pool has no use for the URL, but Boot derives Flyway's data source from it. */
    private void addUrlFrom(BootJdbc.Details details, boolean locatedByOurs) {
        if (!StringUtils.hasText(pool.getDataSourceClassName())) {
            if (locatedByOurs) {
                return; // The URL would displace a JNDI name that outranks it.
            }
            Log.warn(HIKARI + ".data-source-jndi is ignored, as it is by HikariCP. Remove spring.datasource.url to"
                    + " use it.");
        }
        pool.setJdbcUrl(details.get("JdbcUrl"));
    }

    /** HikariCP gets the embedded database's login even with a URL of its own, and H2 files are created under it. */
    private static @Nullable String login(BootJdbc.Details details, String part, boolean locatedByOurs) {
        if (details.given(part) != null) {
            return details.get(part);
        }
        try {
            return locatedByOurs ? null : details.get(part);
        } catch (BeanCreationException noUrl) {
            return null; // Boot has no default without a URL or an embedded database.
        }
    }

    static @Nullable String general(Binder binder, String key) {
        String value = binder.bind("spring.datasource." + key, String.class).orElse("");
        return StringUtils.hasText(value) ? value : null;
    }

    private void attempt(String label, Runnable step) {
        try {
            step.run();
        } catch (IllegalArgumentException refusal) {
            faults.add(label + refusal.getMessage());
        }
    }

    private void finish() {
        if (!faults.isEmpty()) {
            throw new RefusedSettings(faults);
        }
    }
}
