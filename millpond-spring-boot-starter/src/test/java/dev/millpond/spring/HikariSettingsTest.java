package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.jdbc.MillpondDataSource;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.env.PropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/** HikariCP itself says what each block of settings means. */
class HikariSettingsTest {
    private static final String PREFIX = "spring.datasource.hikari.";

    @AutoClose
    private final Logged logged = new Logged();

    private final ApplicationContextRunner runner =
            DataSourceAutoConfigurationTest.application().withPropertyValues("spring.datasource.url=jdbc:h2:mem:as");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            minimum-idle=20                                      | minimum-idle
            minimumIdle=20 maximum_pool_size=30                  |
            cachePrepStmts=true                                  | cachePrepStmts
            dataSource.cachePrepStmts=true                       | dataSource.cachePrepStmts
            maximum-pool-sise=5                                  | maximum-pool-sise
            connection.timeout=500                               | connection.timeout
            url=jdbc:h2:mem:other                                | url
            max-lifetime=-1                                      | max-lifetime
            maxLifetime=60                                       | maxLifetime
            keepalive-time=-1                                    | keepalive-time
            keepalive-time=60000 max-lifetime=60000              | keepalive-time
            leak-detection-threshold=-1                          | leak-detection-threshold
            leak-detection-threshold=60                          | leak-detection-threshold
            leak-detection-threshold=90000 max-lifetime=1000000  |
            idle-timeout=600 minimum-idle=1                      | idle-timeout
            idle-timeout=1800000 minimum-idle=1                  | idle-timeout
            initialization-fail-timeout=-1                       |
            auto-commit=off read-only=yes maximum-pool-size=0x10 |
            login-timeout=5                                      | login-timeout
            health-check-properties.expected99thPercentileMs=10  | health-check-properties.expected99thPercentileMs
            data-source-properties=                              |
            data-source-properties=MODE=MySQL                    |
            """)
    void meansWhatItMeantWithOneWarning(String block, String warnedOf) {
        var application = runner.withPropertyValues(
                Arrays.stream(block.split(" ")).map(line -> PREFIX + line).toArray(String[]::new));

        assertSameAsOnHikari(application);

        assertThat(logged.warnings()).hasSize(warnedOf == null ? 0 : 1);
        assertThat(logged.warnings()).allMatch(warning -> warning.contains(PREFIX + warnedOf + " "));
    }

    @Test
    void aWarningNamesTheEnvironmentVariable() {
        var variables = new SystemEnvironmentPropertySource(
                "test-systemEnvironment",
                Map.of("SPRING_DATASOURCE_HIKARI_MINIMUM_IDLE", "20", "SPRING_DATASOURCE_HIKARI_PASS_WORT", "hunter2"));

        assertSameAsOnHikari(with(variables));

        assertThat(logged.warnings()).hasSize(2);
        assertThat(String.join("\n", logged.warnings()))
                .contains(variables.getPropertyNames())
                .doesNotContain("hunter2");
    }

    @Test
    void findsSettingsInASourceThatCannotBeListed() {
        assertSameAsOnHikari(with(new PropertySource<Object>("vault") {
            @Override
            public Object getProperty(String name) {
                return name.equals(PREFIX + "maximum-pool-size") ? "3" : null;
            }
        }));
    }

    @Test
    void anEmptyBlockAndAnotherPoolsSettingsAreOverlooked() {
        assertSameAsOnHikari(
                runner.withPropertyValues("spring.datasource.hikari=", "spring.datasource.tomcat.max-active=5"));

        assertThat(logged.warnings()).singleElement().asString().contains("spring.datasource.tomcat.max-active");
    }

    @Test
    void hikarisMinimumGivesWayToMillpondsMaximum() {
        runner.withPropertyValues(
                        PREFIX + "minimum-idle=20",
                        PREFIX + "maximum-pool-size=20",
                        "spring.datasource.millpond.maximum-pool-size=4")
                .run(context -> assertThat(
                                context.getBean(MillpondDataSource.class).getMinimumIdle())
                        .isEqualTo(4));
    }

    private ApplicationContextRunner with(PropertySource<?> source) {
        return runner.withInitializer(
                context -> context.getEnvironment().getPropertySources().addFirst(source));
    }

    private static void assertSameAsOnHikari(ApplicationContextRunner application) {
        Map<String, Object> expected = new HashMap<>();
        application
                .withPropertyValues("spring.datasource.millpond.enabled=false")
                .run(context -> {
                    var hikari = context.getBean(HikariDataSource.class);
                    hikari.validate();
                    hikari.setLeakDetectionThreshold(Math.max(0, hikari.getLeakDetectionThreshold())); // Both mean off.
                    expected.putAll(settingsOf(hikari));
                });
        application.run(context -> assertThat(settingsOf(context.getBean(MillpondDataSource.class)))
                .isEqualTo(expected));
    }

    private static Map<String, Object> settingsOf(DataSource pool) {
        Map<String, Object> settings = new HashMap<>();
        Stream.of("""
                        jdbcUrl maximumPoolSize minimumIdle connectionTimeout idleTimeout maxLifetime keepaliveTime
                        leakDetectionThreshold initializationFailTimeout autoCommit readOnly dataSourceProperties
                        """.split("\\s+"))
                .forEach(name -> settings.put(name, new BeanWrapperImpl(pool).getPropertyValue(name)));
        return settings;
    }
}
