package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.bind.BindHandler;

/**
 * Takes over the binding of each {@code MillpondDataSource} bean that has {@code @ConfigurationProperties}. Boot's own
 * would refuse {@code 30s} for a number of milliseconds, and skip a mistyped key.
 */
final class PoolBinding implements ConfigurationPropertiesBindHandlerAdvisor {
    /** A refresh of the configuration binds beans again, which a running pool would refuse. */
    private final Set<MillpondDataSource> bound =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    @Override
    public BindHandler apply(BindHandler boots) {
        return new BeanBindHandler(boots, (bean, prefix, binder) -> {
            if (!(bean instanceof MillpondDataSource || bean instanceof SettingsInForce)) {
                return false;
            }
            // Reading the block also tells /actuator/configprops where each value came from.
            var block = new PropertyBlock(binder, prefix, boots);
            if (bean instanceof MillpondDataSource pool && bound.add(pool)) {
                DataSourceSettings.bind(pool, block, prefix.toString().matches("(.*\\.)?hikari"));
            }
            return true;
        });
    }
}
