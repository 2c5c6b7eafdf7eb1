package dev.millpond.spring;

import dev.millpond.jdbc.MillpondConfig;
import dev.millpond.jdbc.MillpondDataSource;
import java.beans.PropertyDescriptor;
import java.util.AbstractMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.BeanWrapperImpl;

/**
 * What {@code /actuator/configprops} shows of the starter's pool. The pool itself is no {@code
 * ConfigurationProperties} bean, since other libraries wrap it, and bind such beans again while they run.
 */
final class SettingsInForce extends AbstractMap<String, Object> {
    private static final Set<String> HIDDEN = Set.of("class", "url", "password", "dataSource", "credentialsProvider");

    private final Supplier<@Nullable MillpondDataSource> pool;

    SettingsInForce(Supplier<@Nullable MillpondDataSource> pool) {
        this.pool = pool;
    }

    @Override
    public Set<Entry<String, Object>> entrySet() {
        Map<String, Object> settings = new TreeMap<>();
        if (pool.get() instanceof MillpondDataSource found) {
            var getters = new BeanWrapperImpl(found);
            for (PropertyDescriptor setting : BeanUtils.getPropertyDescriptors(MillpondConfig.class)) {
                if (!HIDDEN.contains(setting.getName())
                        && setting.getReadMethod() != null
                        && getters.getPropertyValue(setting.getName()) instanceof Object value) {
                    settings.put(setting.getName(), value);
                }
            }
        }
        return settings.entrySet();
    }

    // Spring prints, hashes and compares beans. None of that should start the pool's creation or show a URL.

    @Override
    public String toString() {
        return "Millpond's settings";
    }

    @Override
    public int hashCode() {
        return System.identityHashCode(this);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return this == other;
    }
}
