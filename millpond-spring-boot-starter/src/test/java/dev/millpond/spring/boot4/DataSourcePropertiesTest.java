package dev.millpond.spring.boot4;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.MillpondDataSourceAutoConfiguration;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceProperties;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;

/** Applications that have a {@code DataSourceProperties} bean of their own. */
class DataSourcePropertiesTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(
                    AutoConfigurations.of(DataSourceAutoConfiguration.class, MillpondDataSourceAutoConfiguration.class))
            .withPropertyValues(
                    "spring.datasource.name=general",
                    "spring.datasource.username=general",
                    "spring.datasource.password=general",
                    "app.db.url=jdbc:h2:mem:app",
                    "app.db.name=app",
                    "app.db.username=app",
                    "app.db.password=terces");

    static class Replacing {
        @Bean
        @Primary
        @ConfigurationProperties("app.db")
        DataSourceProperties decrypting() {
            return new DataSourceProperties() {
                @Override
                public String determinePassword() {
                    return new StringBuilder(super.determinePassword())
                            .reverse()
                            .toString();
                }
            };
        }
    }

    static class Adding {
        @Bean(defaultCandidate = false)
        @ConfigurationProperties("app.db")
        DataSourceProperties second() {
            return new DataSourceProperties();
        }
    }

    @Test
    void aPrimaryOneGivesTheLoginAndTheName() {
        runner.withUserConfiguration(Replacing.class)
                .run(context -> assertThat(context.getBean(MillpondDataSource.class))
                        .extracting("jdbcUrl", "poolName", "username", "password")
                        .containsExactly("jdbc:h2:mem:app", "app", "app", "secret"));
    }

    @Test
    void oneForASecondDatabaseGivesNothing() {
        runner.withUserConfiguration(Adding.class)
                .run(context -> assertThat(context.getBean(MillpondDataSource.class))
                        .extracting("poolName", "username", "password")
                        .containsOnly("general"));
    }
}
