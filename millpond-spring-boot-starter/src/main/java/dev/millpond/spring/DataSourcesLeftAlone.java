package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import javax.sql.DataSource;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** Once the beans are made, logs a line for each data source that is not Millpond's: why, and how to switch. */
record DataSourcesLeftAlone(ConfigurableListableBeanFactory beans, Environment environment)
        implements SmartInitializingSingleton {
    @Override
    public void afterSingletonsInstantiated() {
        Set<DataSource> reported = Collections.newSetFromMap(new IdentityHashMap<>());
        for (String name : beans.getBeanNamesForType(DataSource.class, false, false)) {
            if (beans.containsSingleton(name) && beans.getBean(name) instanceof DataSource bean) {
                PoolMetadata.targets(bean)
                        .map(DataSourcesLeftAlone::innermost)
                        .filter(source -> PoolMetadata.poolBehind(source) == null && reported.add(source))
                        .forEach(source -> report(name, source.getClass()));
            } else if (beans.getType(name, false) instanceof Class<?> type
                    && DataSource.class.isAssignableFrom(type)
                    && !type.isInterface()
                    && !MillpondDataSource.class.isAssignableFrom(type)) {
                // A lazy bean is not made just to be looked at.
                report(name, type);
            }
        }
    }

    private static DataSource innermost(DataSource source) {
        return source instanceof DelegatingDataSource wrapper
                        && wrapper.getTargetDataSource() instanceof DataSource inner
                ? innermost(inner)
                : source;
    }

    private void report(String name, Class<?> type) {
        String declare = "Declare a MillpondDataSource in its place to switch.";
        String reason = Beans.isBoots(beans, name)
                ? Beans.chosenAtBuildTime()
                        .or(() -> OnBootsPoolCondition.objection(beans, environment))
                        .orElse("it comes from JNDI, XA or an embedded database. " + declare)
                : "the application declares it. " + declare;
        Log.info("Millpond leaves the data source '" + name + "' (" + type.getSimpleName() + ") alone: " + reason);
    }
}
