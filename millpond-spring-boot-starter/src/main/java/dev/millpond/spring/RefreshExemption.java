package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.EnvironmentAware;
import org.springframework.context.event.SmartApplicationListener;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.PropertySource;

/**
 * Keeps Spring Cloud's refresh away from Millpond's pools. It sets each {@code ConfigurationProperties} bean back to
 * its defaults before binding it again, which would leave a running pool with no login. The only way out is a property
 * that lists classes and beans, so this adds to whatever value that has.
 */
final class RefreshExemption implements BeanPostProcessor, EnvironmentAware, SmartApplicationListener {
    static final String EVENT = "org.springframework.cloud.context.environment.EnvironmentChangeEvent";

    private static final String KEY = "spring.cloud.refresh.never-refreshable";
    private static final String CLOUDS_DEFAULT = "com.zaxxer.hikari.HikariDataSource";
    private static final String SOURCE = "millpondRefreshExemption";
    private static final String OURS = "millpond.never-refreshable";

    private @Nullable Environment environment;

    /** Spring Cloud matches only the exact class, so subclasses and wrapped pools need their beans' names. */
    private final Set<String> exempt = new LinkedHashSet<>(List.of(MillpondDataSource.class.getName()));

    /** Injection into a post-processor would have Spring make the application's factory beans too early. */
    @Override
    public synchronized void setEnvironment(Environment environment) {
        this.environment = environment;
        publish();
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof MillpondDataSource || bean instanceof SettingsInForce) {
            add(name);
        }
        return bean;
    }

    @Override
    public boolean supportsEventType(Class<? extends ApplicationEvent> type) {
        return type.getName().equals(EVENT);
    }

    /** Before Spring Cloud's own listener. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    /** A refresh may have changed the application's value, or put a source with one ahead of ours. */
    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        publish();
    }

    private synchronized void add(String name) {
        if (exempt.add(name)) {
            publish();
        }
    }

    private synchronized void publish() {
        if (environment instanceof ConfigurableEnvironment properties) {
            PropertySource<?> previous = properties.getPropertySources().remove(SOURCE);
            // It may be a parent context's, whose beans a refresh of this one binds too.
            if (previous != null && previous.getProperty(OURS) instanceof String names) {
                exempt.addAll(List.of(names.split(",")));
            }
            String ours = String.join(",", exempt);
            String all = properties.getProperty(KEY, CLOUDS_DEFAULT) + "," + ours;
            properties.getPropertySources().addFirst(new MapPropertySource(SOURCE, Map.of(KEY, all, OURS, ours)));
        }
    }
}
