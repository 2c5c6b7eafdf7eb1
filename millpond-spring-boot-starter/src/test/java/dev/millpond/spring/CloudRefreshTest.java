package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.cloud.autoconfigure.ConfigurationPropertiesRebinderAutoConfiguration;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.cloud.context.properties.ConfigurationPropertiesRebinder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.MapPropertySource;

/** What Spring Cloud does for {@code /actuator/refresh}. */
class CloudRefreshTest {
    private static final String NEVER = "spring.cloud.refresh.never-refreshable";

    private final ApplicationContextRunner runner = DataSourceAutoConfigurationTest.application()
            .withConfiguration(AutoConfigurations.of(ConfigurationPropertiesRebinderAutoConfiguration.class));

    private final ApplicationContextRunner withOwnPools = runner.withUserConfiguration(Pools.class)
            .withPropertyValues(
                    "app.orders.url=jdbc:h2:mem:refreshed",
                    "app.orders.username=orders",
                    "app.orders.password=secret",
                    "app.orders.maximum-pool-size=3");

    static class Subclass extends MillpondDataSource {}

    static class Pools {
        @Bean
        @ConfigurationProperties("app.orders")
        MillpondDataSource orders() {
            return new MillpondDataSource();
        }

        @Bean
        @Lazy
        @ConfigurationProperties("app.orders")
        MillpondDataSource late() {
            return new Subclass();
        }
    }

    @Test
    void ownPoolsKeepTheirSettingsAndHikariItsExemption() {
        withOwnPools.run(context -> {
            context.getBean("orders", MillpondDataSource.class).fill();
            context.getBean("late");

            // As over JMX, with no event.
            context.getBean(ConfigurationPropertiesRebinder.class).rebind();
            refresh(context);

            assertUntouched(context, "orders");
            assertUntouched(context, "late");
            assertThat(exempt(context)).contains("com.zaxxer.hikari.HikariDataSource");
        });
    }

    @Test
    void theApplicationsOwnExemptionsStayAndMayChange() {
        withOwnPools.withPropertyValues(NEVER + "=first").run(context -> {
            refresh(context);
            assertThat(exempt(context)).contains("first").doesNotContain("com.zaxxer.hikari.HikariDataSource");

            context.getEnvironment()
                    .getPropertySources()
                    .addFirst(new MapPropertySource("fetched", Map.of(NEVER, "second")));
            refresh(context);

            assertThat(exempt(context)).contains("second").doesNotContain("first");
            assertUntouched(context, "orders");
        });
    }

    @Test
    void theStartersPoolKeepsItsSettings() {
        runner.withPropertyValues(
                        "spring.datasource.username=orders",
                        "spring.datasource.password=secret",
                        "spring.datasource.millpond.maximum-pool-size=3")
                .run(context -> {
                    context.getBean(MillpondDataSource.class).fill();
                    refresh(context);

                    assertUntouched(context, "dataSource");
                    assertThat(context.getBean("millpondSettings", SettingsInForce.class))
                            .containsEntry("maximumPoolSize", 3);
                });
    }

    @Test
    void aChildContextKeepsItsParentsExemptions() {
        withOwnPools.run(parent -> {
            parent.getBean("late");

            runner.withParent(parent).withPropertyValues(NEVER + "=own").run(child -> {
                refresh(child);

                assertThat(exempt(child)).contains("own", "late");
                assertUntouched(parent, "late");
            });
        });
    }

    private static void refresh(ConfigurableApplicationContext context) {
        context.publishEvent(new EnvironmentChangeEvent(Set.of("any")));
    }

    private static Set<String> exempt(ConfigurableApplicationContext context) {
        return context.getBean(ConfigurationPropertiesRebinder.class).getNeverRefreshable();
    }

    private static void assertUntouched(ConfigurableApplicationContext context, String name) {
        assertThat(context.getBean(name, MillpondDataSource.class))
                .extracting("username", "password", "maximumPoolSize")
                .containsExactly("orders", "secret", 3);
    }
}
