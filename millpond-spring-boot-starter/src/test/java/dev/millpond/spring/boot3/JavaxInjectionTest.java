package dev.millpond.spring.boot3;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.spring.MillpondDataSourceAutoConfiguration;
import javax.annotation.Resource;
import javax.inject.Inject;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

/** Spring 6 still honours the annotations that Jakarta's replaced. */
class JavaxInjectionTest {
    static class ByResource {
        @Resource
        @Nullable
        HikariDataSource pool;
    }

    static class ByInject {
        @Inject
        @Nullable
        HikariDataSource pool;
    }

    @ParameterizedTest
    @ValueSource(classes = {ByResource.class, ByInject.class})
    void aBeanThatAsksForHikariKeepsIt(Class<?> bean) {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(
                        DataSourceAutoConfiguration.class, MillpondDataSourceAutoConfiguration.class))
                .withUserConfiguration(bean)
                .run(context -> assertThat(context.getBean(bean))
                        .extracting("pool")
                        .isSameAs(context.getBean(HikariDataSource.class)));
    }
}
