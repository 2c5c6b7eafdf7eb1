package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;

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
        return new AbstractBindHandler(boots) {
            @Override
            public <T> @Nullable Bindable<T> onStart(
                    ConfigurationPropertyName prefix, Bindable<T> target, BindContext context) {
                Supplier<T> existing = target.getValue();
                Object bean = context.getDepth() == 0 && existing != null ? existing.get() : null;
                if (!(bean instanceof MillpondDataSource || bean instanceof SettingsInForce)) {
                    return super.onStart(prefix, target, context);
                }
                // Reading the block also tells /actuator/configprops where each value came from.
                var block = new PropertyBlock(context.getBinder(), prefix, boots);
                if (bean instanceof MillpondDataSource pool && bound.add(pool)) {
                    DataSourceSettings.bind(pool, block, prefix.toString().matches("(.*\\.)?hikari"));
                }
                return null;
            }
        };
    }
}
