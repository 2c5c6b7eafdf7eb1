package dev.millpond.spring;

import static dev.millpond.spring.BootJdbc.V3;
import static dev.millpond.spring.BootJdbc.V4;

import dev.millpond.jdbc.MillpondDataSource;
import javax.sql.DataSource;
import javax.sql.XADataSource;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigureOrder;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jdbc.metadata.DataSourcePoolMetadataProvider;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportSelector;
import org.springframework.context.annotation.Role;
import org.springframework.core.Ordered;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;

/**
 * Makes a {@link MillpondDataSource} the application's {@code DataSource} wherever Boot would have made a pool. {@code
 * spring.datasource.millpond.enabled=false} switches back.
 */
@AutoConfiguration(
        beforeName = {V3 + "DataSourceAutoConfiguration", V4 + "DataSourceAutoConfiguration"},
        afterName = {
            "org.springframework.boot.test.autoconfigure.jdbc.TestDatabaseAutoConfiguration",
            "org.springframework.boot.jdbc.test.autoconfigure.TestDatabaseAutoConfiguration",
            V3 + "JndiDataSourceAutoConfiguration",
            V4 + "JndiDataSourceAutoConfiguration",
            V3 + "XADataSourceAutoConfiguration",
            V4 + "XADataSourceAutoConfiguration",
            "org.springframework.boot.autoconfigure.r2dbc.R2dbcAutoConfiguration",
            "org.springframework.boot.r2dbc.autoconfigure.R2dbcAutoConfiguration"
        })
// Last of all that precede Boot's, so that another starter's data source wins here as it does there.
@AutoConfigureOrder(Ordered.LOWEST_PRECEDENCE)
@ConditionalOnClass({LazyConnectionDataSourceProxy.class, DataSourcePoolMetadataProvider.class})
@EnableConfigurationProperties
@Import(BootsBinder.class)
public final class MillpondDataSourceAutoConfiguration {
    MillpondDataSourceAutoConfiguration() {}

    /** Also serves data sources that the application declares itself. */
    @Bean
    DataSourcePoolMetadataProvider millpondPoolMetadataProvider() {
        return PoolMetadata::of;
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static PoolBinding millpondPoolBinding() {
        return new PoolBinding();
    }

    @Bean
    @ConditionalOnClass(name = RefreshExemption.EVENT)
    static RefreshExemption millpondRefreshExemption() {
        return new RefreshExemption();
    }

    @Bean
    static ExhaustionTranslation millpondExhaustionTranslation() {
        return new ExhaustionTranslation();
    }

    @Bean
    DataSourcesLeftAlone millpondDataSourcesLeftAlone(ConfigurableApplicationContext context) {
        return new DataSourcesLeftAlone(context.getBeanFactory(), context.getEnvironment());
    }

    /** Boot's own pooled configuration backs off as a whole, so this one supplies all that it would have. */
    @Configuration(proxyBeanMethods = false)
    @Conditional(OnBootsPoolCondition.class)
    @ConditionalOnMissingBean(
            value = {DataSource.class, XADataSource.class},
            type = "io.r2dbc.spi.ConnectionFactory")
    static class Pooled {
        @Bean
        MillpondDataSource dataSource(ApplicationContext context) {
            var details = BootJdbc.find(context.getClassLoader()).orElseThrow().details(context);
            var binder = BootsBinder.of(context);
            Beans.warnIfSwitchedOff(binder, DataSourceSettings.OURS + ".enabled");
            var pool = DataSourceSettings.create(binder, details);
            Log.info("Millpond is the DataSource, with up to " + pool.getMaximumPoolSize() + " connections.");
            return pool;
        }

        @Bean(autowireCandidate = false)
        @ConfigurationProperties(DataSourceSettings.OURS)
        SettingsInForce millpondSettings(ApplicationContext context) {
            return new SettingsInForce(() -> PoolMetadata.poolBehind(context.getBean("dataSource", DataSource.class)));
        }

        @Bean
        @ConditionalOnClass(name = "org.springframework.boot.test.autoconfigure.OverrideAutoConfiguration")
        static TestDatabases millpondTestDatabases() {
            return new TestDatabases();
        }

        @Bean
        @ConditionalOnProperty(name = "spring.datasource.connection-fetch", havingValue = "lazy")
        static BeanPostProcessor millpondLazyConnections() {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessAfterInitialization(Object bean, String name) {
                    return name.equals("dataSource") && bean instanceof DataSource pool
                            ? new LazyConnectionDataSourceProxy(pool)
                            : bean;
                }
            };
        }

        @Configuration(proxyBeanMethods = false)
        @ConditionalOnMissingBean(type = {V3 + "JdbcConnectionDetails", V4 + "JdbcConnectionDetails"})
        @Import(DefaultDetailsSelector.class)
        static class DefaultDetails {}
    }

    record DefaultDetailsSelector(ClassLoader loader) implements ImportSelector {
        @Override
        public String[] selectImports(AnnotationMetadata importer) {
            return new String[] {BootJdbc.find(loader).orElseThrow().defaultDetails()};
        }
    }
}
