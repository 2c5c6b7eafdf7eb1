package dev.millpond.spring;

import dev.millpond.micrometer.PoolMetrics;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Objects;
import javax.sql.DataSource;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Publishes the meters of every Millpond data source, under HikariCP's names by default, and of the Redis pools. */
@AutoConfiguration(after = MillpondRedisAutoConfiguration.class)
@ConditionalOnClass(MeterBinder.class)
public final class MillpondMetricsAutoConfiguration {
    MillpondMetricsAutoConfiguration() {}

    enum MeterNames {
        HIKARICP,
        MILLPOND
    }

    @Bean
    @ConditionalOnBean(RedisPools.class)
    MeterBinder millpondRedisMeters(RedisPools pools) {
        return registry -> pools.forEach(PoolMetrics.in(registry));
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({DataSourceUnwrapper.class, AbstractRoutingDataSource.class})
    @Import(BootsBinder.class)
    static class Jdbc {
        @Bean
        MeterBinder millpondDataSourceMeters(ObjectProvider<DataSource> dataSources, BeanFactory beans) {
            MeterNames names = BootsBinder.of(beans)
                    .bind(DataSourceSettings.OURS + ".meter-names", MeterNames.class)
                    .orElseGet(() -> MeterNames.HIKARICP);
            return registry -> {
                PoolMetrics metrics = PoolMetrics.in(registry);
                // Singletons only: a prototype may need arguments, and one made here would serve nobody.
                dataSources.stream(ObjectProvider.UNFILTERED, false)
                        .flatMap(PoolMetadata::targets)
                        .map(PoolMetadata::poolBehind)
                        .filter(Objects::nonNull)
                        .distinct()
                        .forEach(pool ->
                                pool.forEachPool(names == MeterNames.HIKARICP ? metrics.withHikariNames() : metrics));
            };
        }
    }
}
