package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.util.StringUtils;

/**
 * Makes the data source from Boot's properties. Bean binding would skip a key that it does not know, so each key goes
 * through {@link MillpondDataSource#set}, which refuses it.
 */
final class DataSourceSettings {
    static final String OURS = "spring.datasource.millpond";
    private static final String HIKARI = "spring.datasource.hikari";
    private static final List<String> OTHER_POOLS =
            List.of("spring.datasource.tomcat", "spring.datasource.dbcp2", "spring.datasource.oracleucp");
    private static final Set<String> STARTER_KEYS = Set.of("enabled", "meternames");
    private static final Pattern DRIVER_PROPERTY = Pattern.compile("(?i)data[-_.]?source[-_.]?properties\\.(.+)");

    private final Binder binder;
    private final MillpondDataSource pool = new MillpondDataSource();
    private final List<String> faults = new ArrayList<>();

    DataSourceSettings(Binder binder) {
        this.binder = binder;
    }

    /** Later steps win. */
    MillpondDataSource create(BootJdbc.Details details) {
        pool.setPoolName(general("name"));
        pool.setDriverClassName(general("driver-class-name"));
        pool.setUsername(general("username"));
        pool.setPassword(general("password"));
        apply(HIKARI);
        apply(OURS);
        for (String prefix : OTHER_POOLS) {
            under(prefix).keySet().forEach(key -> faults.add(prefix + "." + key + " is a setting of another pool."));
        }
        if (details.areFromProperties()) {
            fillGapsFrom(details);
        } else {
            // A service connection (Docker Compose, Testcontainers) outranks every property, as it does for HikariCP.
            pool.setJdbcUrl(details.get("JdbcUrl"));
            pool.setDriverClassName(details.get("DriverClassName"));
            pool.setUsername(details.get("Username"));
            pool.setPassword(details.get("Password"));
        }
        attempt("", pool::validate);
        if (!faults.isEmpty()) {
            throw new RefusedSettings(faults);
        }
        return pool;
    }

    /** Boot knows the embedded databases' URLs and logins, and explains a missing URL. */
    private void fillGapsFrom(BootJdbc.Details details) {
        if (StringUtils.hasText(pool.getJdbcUrl())
                || StringUtils.hasText(pool.getDataSourceClassName())
                || StringUtils.hasText(pool.getDataSourceJNDI())) {
            return;
        }
        pool.setJdbcUrl(details.get("JdbcUrl"));
        if (pool.getUsername() == null) {
            pool.setUsername(details.get("Username"));
        }
        if (pool.getPassword() == null) {
            pool.setPassword(details.get("Password"));
        }
        if (pool.getDriverClassName() == null) {
            pool.setDriverClassName(details.get("DriverClassName"));
        }
    }

    private @Nullable String general(String key) {
        String value = binder.bind("spring.datasource." + key, String.class).orElse("");
        return StringUtils.hasText(value) ? value : null;
    }

    private void apply(String prefix) {
        // One setting may be spelt several ways. The first spelling is from the source that ranks highest.
        Set<String> seen = new HashSet<>(prefix.equals(OURS) ? STARTER_KEYS : Set.of());
        under(prefix).forEach((key, value) -> {
            Matcher driverProperty = DRIVER_PROPERTY.matcher(key);
            if (driverProperty.matches()) {
                if (seen.add("." + driverProperty.group(1))) {
                    pool.addDataSourceProperty(driverProperty.group(1), value);
                }
            } else if (seen.add(key.replaceAll("[-_.]", "").toLowerCase(Locale.ROOT))) {
                // The environment variable ..._MAXIMUM_POOL_SIZE arrives as maximum.pool.size.
                String name = key.matches("[a-z0-9.]+") ? key.replace('.', '-') : key;
                attempt(prefix + "." + key + ": ", () -> pool.set(name, value));
            }
        });
    }

    private void attempt(String label, Runnable step) {
        try {
            step.run();
        } catch (IllegalArgumentException refusal) {
            faults.add(label + refusal.getMessage());
        }
    }

    /** Every property below the prefix, in the order of their sources. */
    private Map<String, String> under(String prefix) {
        return binder.bind(prefix, Bindable.mapOf(String.class, String.class)).orElseGet(Map::of);
    }
}
