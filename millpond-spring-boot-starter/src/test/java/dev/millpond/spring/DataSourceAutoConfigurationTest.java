package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.jdbc.SessionReset;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import javax.management.ObjectName;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.metadata.DataSourcePoolMetadataProvider;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.SimpleDriverDataSource;
import org.springframework.util.ClassUtils;

class DataSourceAutoConfigurationTest {
    private static final BootJdbc BOOT = BootJdbc.find(null).orElseThrow();
    private static final String HIKARI = "spring.datasource.hikari.";
    private static final String MILLPOND = "spring.datasource.millpond.";

    private final ApplicationContextRunner runner = application();

    static ApplicationContextRunner application() {
        return new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(
                        ClassUtils.resolveClassName(BOOT.autoConfiguration(), null),
                        MillpondDataSourceAutoConfiguration.class,
                        MillpondMetricsAutoConfiguration.class));
    }

    @Test
    void runsAnEmbeddedDatabaseWithNoSettingsAndNoOtherPool() {
        withPool(
                runner.withClassLoader(new FilteredClassLoader("com.zaxxer.hikari")),
                pool -> assertThat(new JdbcTemplate(pool).queryForObject("SELECT CURRENT_USER", String.class))
                        .isEqualTo("SA"));
    }

    @Test
    void ownSettingsOutrankHikarisWhichOutrankTheGeneralOnes() {
        withPool(
                runner.withPropertyValues(
                        "spring.datasource.url=jdbc:h2:mem:general",
                        "spring.datasource.name=orders",
                        "spring.datasource.username=general",
                        "spring.datasource.password=pässword",
                        HIKARI + "username=hikari",
                        HIKARI + "maximumPoolSize=7",
                        HIKARI + "connection-timeout=1500",
                        HIKARI + "idle_timeout=${idle:45s}",
                        HIKARI + "data-source-properties.reWriteBatchedInserts=true",
                        HIKARI + "data-source-properties.oracle.net.CONNECT_TIMEOUT=1",
                        MILLPOND + "data-source-properties[oracle.net.CONNECT_TIMEOUT]=2",
                        MILLPOND + "maximum-pool-size=9",
                        MILLPOND + "session-reset=always",
                        MILLPOND + "enabled=true"),
                pool -> {
                    assertThat(pool.getJdbcUrl()).isEqualTo("jdbc:h2:mem:general");
                    assertThat(pool.getPoolName()).isEqualTo("orders");
                    assertThat(pool.getUsername()).isEqualTo("hikari");
                    assertThat(pool.getPassword()).isEqualTo("pässword");
                    assertThat(pool.getMaximumPoolSize()).isEqualTo(9);
                    assertThat(pool.getConnectionTimeout()).isEqualTo(1500);
                    assertThat(pool.getIdleTimeout()).isEqualTo(45_000);
                    assertThat(pool.getSessionReset()).isEqualTo(SessionReset.ALWAYS);
                    assertThat(pool.getDataSourceProperties())
                            .isEqualTo(Map.of("reWriteBatchedInserts", "true", "oracle.net.CONNECT_TIMEOUT", "2"));
                });
    }

    @Test
    void environmentVariablesInEitherSpellingOutrankFiles() {
        var variables = new SystemEnvironmentPropertySource(
                "test-systemEnvironment",
                Map.of(
                        "SPRING_DATASOURCE_HIKARI_MAXIMUM_POOL_SIZE", "21",
                        "SPRING_DATASOURCE_HIKARI_MINIMUMIDLE", "3",
                        "SPRING_DATASOURCE_MILLPOND_LEAKDETECTION_THRESHOLD", "1s",
                        "SPRING_DATASOURCE_MILLPOND_METER_NAMES", "millpond",
                        "SPRING_DATASOURCE_HIKARI_DATA_SOURCE_PROPERTIES_SSLMODE", "require"));
        withPool(
                runner.withPropertyValues(HIKARI + "maximum-pool-size=5", HIKARI + "minimum-idle=5")
                        .withInitializer(context ->
                                context.getEnvironment().getPropertySources().addFirst(variables)),
                pool -> {
                    assertThat(pool.getMaximumPoolSize()).isEqualTo(21);
                    assertThat(pool.getLeakDetectionThreshold()).isEqualTo(1000);
                    assertThat(pool.getMinimumIdle()).isEqualTo(3);
                    assertThat(pool.getDataSourceProperties()).isEqualTo(Map.of("sslmode", "require"));
                });
    }

    @Test
    void aListIsWrittenWithCommasOrAsInYaml() {
        String key = MILLPOND + "harmless-routines";
        for (var list : List.of(new String[] {key + "=a, b"}, new String[] {key + "[0]=a", key + "[1]=b"})) {
            withPool(runner.withPropertyValues(list).withPropertyValues(MILLPOND + "pipelining=on"), pool -> {
                assertThat(pool.getHarmlessRoutines()).containsExactly("a", "b");
                assertThat(pool.isPipelining()).isTrue();
            });
        }
    }

    @Test
    void aDataSourceClassNeedsNoUrl() {
        withPool(
                runner.withPropertyValues(
                        HIKARI + "data-source-class-name=org.h2.jdbcx.JdbcDataSource",
                        HIKARI + "data-source-properties.URL=jdbc:h2:mem:byclass"),
                pool -> assertThat(databaseOf(pool)).isEqualTo("BYCLASS"));
    }

    @Test
    void connectionDetailsOutrankEveryProperty() {
        withPool(
                withDetails(ClassUtils.resolveClassName(BOOT.prefix() + "JdbcConnectionDetails", null))
                        .withPropertyValues(
                                "spring.datasource.url=jdbc:h2:mem:general",
                                HIKARI + "username=hikari",
                                MILLPOND + "jdbc-url=jdbc:h2:mem:own"),
                pool -> {
                    assertThat(databaseOf(pool)).isEqualTo("SERVICE");
                    assertThat(pool.getUsername()).isEqualTo("service");
                    assertThat(pool.getPassword()).isEqualTo("secret");
                });
    }

    @Test
    void namesEverySettingThatItCannotHonourAtStartUp() {
        runner.withPropertyValues(
                        MILLPOND + "maximum-pool-sise=5",
                        HIKARI + "exception-override-class-name=com.example.Override",
                        MILLPOND + "pasword=hunter2",
                        MILLPOND + "minimum-idle=11",
                        MILLPOND + "connection-timeout=soon",
                        HIKARI + "read-only=perhaps")
                .run(context -> {
                    FailureAnalysis analysis = new RefusedSettings.Analyzer().analyze(context.getStartupFailure());
                    assertThat(analysis.getDescription())
                            .contains(MILLPOND + "maximum-pool-sise", "Did you mean maximumPoolSize?")
                            .contains(HIKARI + "exception-override-class-name", MILLPOND + "pasword")
                            .contains(MILLPOND + "connection-timeout", "minimumIdle is 11")
                            .contains(HIKARI + "read-only")
                            .doesNotContain("hunter2");
                    assertThat(analysis.getAction()).contains(MILLPOND + "enabled=false");
                });
    }

    @Test
    void withPipeliningAnExhaustedPoolCannotGetAConnection() {
        var server = TestDatabase.POSTGRESQL.server();
        TestDatabase.POSTGRESQL.prepare();
        runner.withPropertyValues(
                        "spring.datasource.url=" + server.url(),
                        "spring.datasource.username=" + server.user(),
                        "spring.datasource.password=" + server.password(),
                        MILLPOND + "maximum-pool-size=1",
                        MILLPOND + "pipelining=true")
                .withUserConfiguration(Template.class)
                .run(context -> {
                    var pool = context.getBean(MillpondDataSource.class);
                    try (Connection holder = pool.getConnection()) {
                        holder.setAutoCommit(false);
                        holder.createStatement().execute(TestDatabase.RECORD_START);
                        pool.setConnectionTimeout(100);
                        assertThatThrownBy(() ->
                                        context.getBean(JdbcTemplate.class).update(TestDatabase.RECORD_START))
                                .isInstanceOf(CannotGetJdbcConnectionException.class);
                    }
                });
    }

    @Test
    void onePropertySwitchesBack() {
        for (String property :
                new String[] {MILLPOND + "enabled=false", "spring.datasource.type=" + HikariDataSource.class.getName()
                }) {
            runner.withPropertyValues(property, HIKARI + "maximum-pool-size=7")
                    .run(context -> assertThat(
                                    ((HikariDataSource) context.getBean(DataSource.class)).getMaximumPoolSize())
                            .isEqualTo(7));
        }
    }

    @Test
    void leavesTheApplicationsOwnDataSourceAlone() {
        var own = new DriverManagerDataSource("jdbc:h2:mem:own");
        runner.withBean("own", DataSource.class, () -> own)
                .run(context -> assertThat(context).getBean(DataSource.class).isSameAs(own));
    }

    @Test
    void makesNoPoolWhereBootsIsExcluded() {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(MillpondDataSourceAutoConfiguration.class))
                .withInitializer(context -> ConditionEvaluationReport.get(context.getBeanFactory())
                        .recordExclusions(List.of(BOOT.autoConfiguration())))
                .run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(DataSource.class));
    }

    @Test
    void lazyFetchingKeepsMetadataMetersAndShutdown() {
        var pool = new MillpondDataSource[1];
        runner.withPropertyValues("spring.datasource.connection-fetch=lazy", HIKARI + "auto-commit=false")
                .run(context -> {
                    DataSource proxy = context.getBean(DataSource.class);
                    assertThat(proxy).isInstanceOf(LazyConnectionDataSourceProxy.class);
                    var metadata = context.getBean("millpondPoolMetadataProvider", DataSourcePoolMetadataProvider.class)
                            .getDataSourcePoolMetadata(proxy);
                    assertThat(metadata.getDefaultAutoCommit()).isFalse();
                    try (Connection connection = proxy.getConnection()) {
                        assertThat(connection.isValid(0)).isTrue();
                        assertThat(metadata.getUsage()).isEqualTo(0.1f);
                    }
                    assertThat(meters(context).find("hikaricp.connections").gauges())
                            .hasSize(1);
                    pool[0] = proxy.unwrap(MillpondDataSource.class);
                });
        assertThat(pool[0].isClosed()).isTrue();
    }

    @Test
    void metersCanHaveMillpondsNamesAndThePoolCanAppearInJmx() {
        runner.withPropertyValues(
                        MILLPOND + "meter-names=millpond", HIKARI + "register-mbeans=true", HIKARI + "pool-name=seen")
                .run(context -> {
                    var registry = meters(context);
                    context.getBean(MillpondDataSource.class).fill();
                    assertThat(registry.getMeters())
                            .isNotEmpty()
                            .allMatch(meter -> meter.getId().getName().startsWith("millpond."));
                    assertThat(ManagementFactory.getPlatformMBeanServer()
                                    .queryNames(new ObjectName("dev.millpond*:*"), null))
                            .anyMatch(name -> name.toString().contains("seen"));
                });
    }

    /** Boot does this for Flyway, Liquibase and SQL scripts that have a user of their own. */
    @Test
    void bootCanDeriveAnotherDataSourceFromIt() {
        withPool(runner.withPropertyValues("spring.datasource.url=jdbc:h2:mem:derived"), pool -> {
            var derived = DataSourceBuilder.derivedFrom(pool).type(SimpleDriverDataSource.class);
            assertThat(databaseOf(derived.username("owner").build())).isEqualTo("DERIVED");
        });
    }

    static class Template {
        @Bean
        JdbcTemplate jdbcTemplate(DataSource dataSource) {
            return new JdbcTemplate(dataSource);
        }
    }

    private <T> ApplicationContextRunner withDetails(Class<T> type) {
        Map<String, String> answers = Map.of(
                "getJdbcUrl", "jdbc:h2:mem:service",
                "getDriverClassName", "org.h2.Driver",
                "getUsername", "service",
                "getPassword", "secret");
        Object details = Proxy.newProxyInstance(
                type.getClassLoader(),
                new Class<?>[] {type},
                (proxy, method, arguments) -> method.getDeclaringClass() == Object.class
                        ? method.invoke(answers, arguments)
                        : answers.get(method.getName()));
        return runner.withBean(type, () -> type.cast(details));
    }

    private static SimpleMeterRegistry meters(ApplicationContext context) {
        var registry = new SimpleMeterRegistry();
        context.getBeanProvider(MeterBinder.class).forEach(binder -> binder.bindTo(registry));
        return registry;
    }

    private static String databaseOf(DataSource source) {
        return new JdbcTemplate(source).queryForObject("SELECT DATABASE()", String.class);
    }

    private static void withPool(ApplicationContextRunner runner, Consumer<MillpondDataSource> check) {
        runner.run(context -> check.accept((MillpondDataSource) context.getBean(DataSource.class)));
    }
}
