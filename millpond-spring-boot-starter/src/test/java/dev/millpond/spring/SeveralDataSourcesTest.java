package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.jdbc.MillpondDataSource;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.boot.actuate.context.properties.ConfigurationPropertiesReportEndpoint;
import org.springframework.boot.actuate.endpoint.Show;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Scope;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Data sources that the application declares, wraps, or needs to be another pool. */
class SeveralDataSourcesTest {
    @AutoClose
    private final Logged logged = new Logged();

    private final ApplicationContextRunner runner = DataSourceAutoConfigurationTest.application();

    static class TwoPools {
        @Bean
        @ConfigurationProperties("app.orders")
        MillpondDataSource orders() {
            return new MillpondDataSource();
        }

        @Bean
        @ConfigurationProperties("app.reports.hikari")
        DataSource reports() {
            return DataSourceBuilder.create()
                    .type(MillpondDataSource.class)
                    .url("jdbc:h2:mem:reports")
                    .build();
        }
    }

    @Test
    void ownPoolsTakeUnitsAndShowInConfigprops() {
        runner.withUserConfiguration(TwoPools.class)
                .withPropertyValues(
                        "app.orders.url=jdbc:h2:mem:orders",
                        "app.orders.name=for-boot",
                        "app.orders.connection-timeout=2m",
                        "app.orders.data-source-properties.MODE=MySQL",
                        "app.orders.jpa.show-sql=true",
                        "app.reports.hikari.minimum-idle=20",
                        "app.reports.hikari.max-lifetime=10m")
                .run(context -> {
                    var orders = context.getBean("orders", MillpondDataSource.class);
                    var reports = context.getBean("reports", MillpondDataSource.class);
                    orders.fill();
                    // As Spring Cloud does on a refresh.
                    context.getAutowireCapableBeanFactory().initializeBean(orders, "orders");

                    assertThat(orders.getDataSourceProperties()).isEqualTo(Map.of("MODE", "MySQL"));
                    assertThat(reports.getMinimumIdle()).isEqualTo(10);
                    assertThat(reports.getMaxLifetime()).isEqualTo(600_000);
                    assertThat(configprops(context, "orders").getProperties())
                            .containsEntry("connectionTimeout", 120_000L);
                    assertThat(logged.warnings())
                            .map(warning -> warning.split(" ", 2)[0])
                            .containsExactly("app.orders.jpa.show-sql", "app.reports.hikari.minimum-idle");
                    assertThat(logged.leftAlone()).isEmpty();
                });
    }

    @Test
    void aStrangersVariableUnderThePrefixStopsNothing() {
        var variables = new SystemEnvironmentPropertySource(
                "test-systemEnvironment", Map.of("APP_ORDERS_PORT", "5432", "APP_ORDERS_MAX_LIFETIME", "1m"));
        runner.withUserConfiguration(TwoPools.class)
                .withInitializer(
                        context -> context.getEnvironment().getPropertySources().addFirst(variables))
                .run(context -> assertThat(context.getBean("orders", MillpondDataSource.class)
                                .getMaxLifetime())
                        .isEqualTo(60_000));
        assertThat(logged.warnings()).singleElement().asString().startsWith("APP_ORDERS_PORT is ignored");
    }

    @Test
    void aDataSourceBeanMayBeNull() {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(MillpondDataSourceAutoConfiguration.class))
                .withBean("optional", DataSource.class, () -> null)
                .run(context -> assertThat(context).hasNotFailed());
        assertThat(logged.leftAlone()).isEmpty();
    }

    static class Tenants {
        @Bean
        @Scope("prototype")
        DataSource tenant(String user) {
            return pool(user);
        }
    }

    @Test
    void aPrototypeIsNotMadeForItsMeters() {
        runner.withUserConfiguration(Tenants.class).run(context -> {
            var registry = new SimpleMeterRegistry();
            context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));

            assertThat(registry.getMeters()).isEmpty();
        });
    }

    @Test
    void aTypoInAnOwnPoolsSettingsIsAnError() {
        runner.withUserConfiguration(TwoPools.class)
                .withPropertyValues("app.orders.maximumPoolSise=5", "app.orders.idle-timeout=-1")
                .run(context -> assertThat(new RefusedSettings.Analyzer()
                                .analyze(context.getStartupFailure())
                                .getDescription())
                        .contains("app.orders.maximumPoolSise", "Did you mean maximumPoolSize?")
                        .contains("app.orders.idle-timeout"));
    }

    @Test
    void theStartersPoolShowsInConfigpropsThroughAWrapper() {
        runner.withPropertyValues(
                        "spring.datasource.connection-fetch=lazy",
                        "spring.datasource.password=hunter2",
                        "spring.datasource.hikari.maximum-pool-size=7",
                        "spring.datasource.millpond.connection-sharing=true")
                .run(context -> {
                    var shown = configprops(context, "millpondSettings");

                    assertThat(shown.getPrefix()).isEqualTo("spring.datasource.millpond");
                    assertThat(shown.getProperties())
                            .containsEntry("maximumPoolSize", 7)
                            .containsEntry("connectionSharing", true)
                            .doesNotContainValue("hunter2");
                    assertThat(shown.getInputs().get("connectionSharing").toString())
                            .contains("origin");
                });
    }

    @Test
    void findsPoolsBehindWrappersAndRouters() {
        try (var first = pool("first");
                var second = pool("second")) {
            var jdbcWrapper = (DataSource) Proxy.newProxyInstance(
                    getClass().getClassLoader(),
                    new Class<?>[] {DataSource.class},
                    (proxy, method, arguments) -> method.invoke(first, arguments));
            var advised = (DataSource) new ProxyFactory(new TransactionAwareDataSourceProxy(jdbcWrapper)).getProxy();
            var router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    throw new IllegalStateException("No tenant outside a request");
                }
            };
            router.setTargetDataSources(Map.of("a", advised, "b", second));
            router.afterPropertiesSet();
            var lazy = new LazyConnectionDataSourceProxy();
            lazy.setTargetDataSource(router);

            runner.withBean(DataSource.class, () -> lazy).run(context -> {
                var registry = new SimpleMeterRegistry();
                context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));
                advised.unwrap(MillpondDataSource.class).fill();
                second.fill();

                assertThat(registry.get("hikaricp.connections").gauges())
                        .map(gauge -> gauge.getId().getTag("pool"))
                        .containsExactlyInAnyOrder("first", "second");
                assertThat(logged.leftAlone()).isEmpty();
            });
        }
    }

    @Test
    void oneLineSaysWhyAPoolIsLeftAlone() {
        var hikari = new HikariDataSource();
        runner.withBean("legacy", DataSource.class, () -> hikari)
                .withBean("wrapped", DataSource.class, () -> new TransactionAwareDataSourceProxy(hikari))
                .run(context -> assertLeftAlone("'legacy' (HikariDataSource)", "Declare a MillpondDataSource"));
        runner.withPropertyValues("spring.datasource.millpond.enabled=false")
                .run(context -> assertLeftAlone("'dataSource'", "enabled is false. Remove that"));
        runner.withPropertyValues("spring.datasource.type=" + HikariDataSource.class.getName())
                .run(context -> assertLeftAlone("spring.datasource.type asks for", "Remove that"));
    }

    @Test
    void anApplicationWithNoPoolAndNoDatabaseStillStarts() {
        runner.withClassLoader(new FilteredClassLoader("com.zaxxer.hikari", "org.h2"))
                .run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(DataSource.class));
    }

    private void assertLeftAlone(String... parts) {
        assertThat(logged.leftAlone()).singleElement().asString().contains(parts);
    }

    private static MillpondDataSource pool(String name) {
        var pool = new MillpondDataSource();
        pool.setJdbcUrl("jdbc:h2:mem:" + name);
        pool.setPoolName(name);
        return pool;
    }

    private static ConfigurationPropertiesReportEndpoint.ConfigurationPropertiesBeanDescriptor configprops(
            ApplicationContext context, String bean) {
        var endpoint = new ConfigurationPropertiesReportEndpoint(List.of(), Show.ALWAYS);
        endpoint.setApplicationContext(context);
        return endpoint.configurationProperties()
                .getContexts()
                .get(context.getId())
                .getBeans()
                .get(bean);
    }
}
