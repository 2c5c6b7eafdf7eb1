package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondDataSource;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.io.FileSystemResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SimpleDriverDataSource;

/** Where the pool connects, and as whom. */
class ConnectionSettingsTest {
    private static final String HIKARI = "spring.datasource.hikari.";
    private static final String MILLPOND = "spring.datasource.millpond.";

    @AutoClose
    private final Logged logged = new Logged();

    private final ApplicationContextRunner runner = DataSourceAutoConfigurationTest.application();

    static class Decryption implements BeanPostProcessor {
        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
            if (bean.getClass().getSimpleName().equals("DataSourceProperties")) {
                new BeanWrapperImpl(bean).setPropertyValue("password", "plain");
            }
            return bean;
        }
    }

    @Test
    void aPostProcessorMayDecryptThePassword() {
        var decrypting = runner.withBean(Decryption.class).withPropertyValues("spring.datasource.password=cipher");

        assertBothHave(decrypting, "password", "plain");
        decrypting
                .withPropertyValues(MILLPOND + "url=jdbc:h2:mem:own")
                .run(context -> assertThat(
                                context.getBean(MillpondDataSource.class).getPassword())
                        .isEqualTo("plain"));
    }

    @Test
    void hikarisUrlGetsBootsDefaultUser(@TempDir Path folder) {
        assertBothAnswer(
                runner.withPropertyValues(HIKARI + "jdbc-url=jdbc:h2:file:" + folder.resolve("db")),
                "SELECT CURRENT_USER",
                "SA");
    }

    @Test
    void millpondsUrlGetsNothingOfTheEmbeddedDatabase() {
        runner.withPropertyValues(MILLPOND + "url=jdbc:postgresql:unopened")
                .run(context -> assertThat(context.getBean(MillpondDataSource.class))
                        .extracting("username", "password", "driverClassName")
                        .containsOnlyNulls());
    }

    @Test
    void hikarisUrlIsEnoughWithNoEmbeddedDatabase() {
        runner.withClassLoader(new FilteredClassLoader("org.h2"))
                .withPropertyValues(HIKARI + "jdbc-url=jdbc:postgresql:unopened", "spring.datasource.username=shop")
                .run(context -> assertThat(context.getBean(MillpondDataSource.class))
                        .extracting("username", "password")
                        .containsExactly("shop", null));
    }

    @Test
    void withNoUrlAtAllBootExplains() {
        runner.withClassLoader(new FilteredClassLoader("org.h2"))
                .run(context ->
                        assertThat(context).getFailure().rootCause().hasMessageContaining("Failed to determine"));
    }

    @Test
    void aPlaceholderConfigurersFileCounts(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("db.properties"), """
                db.password=secret
                db.name=orders
                spring.datasource.hikari.maximum-pool-size=3
                """);
        var application = runner.withBean(PropertySourcesPlaceholderConfigurer.class, () -> {
                    var configurer = new PropertySourcesPlaceholderConfigurer();
                    configurer.setLocation(new FileSystemResource(file));
                    return configurer;
                })
                .withPropertyValues("spring.datasource.password=${db.password}", HIKARI + "pool-name=${db.name}");

        assertBothHave(application, "maximumPoolSize", 3);
        assertBothHave(application, "password", "secret");
        assertBothHave(application, "poolName", "orders");
    }

    /** Boot derives one for {@code spring.flyway.user}. */
    @Test
    void theUrlServesDerivedDataSourcesBesideADataSourceClass() {
        var application = runner.withPropertyValues(
                "spring.datasource.url=jdbc:h2:mem:general",
                HIKARI + "data-source-class-name=org.h2.jdbcx.JdbcDataSource",
                HIKARI + "data-source-properties.URL=jdbc:h2:mem:byclass");

        application.run(context -> {
            assertThat(ask(context.getBean(DataSource.class), "SELECT DATABASE()"))
                    .isEqualTo("BYCLASS");
            DataSource derived = DataSourceBuilder.derivedFrom(context.getBean(DataSource.class))
                    .type(SimpleDriverDataSource.class)
                    .username("owner")
                    .build();
            assertThat(ask(derived, "SELECT DATABASE()")).isEqualTo("GENERAL");
        });
    }

    @Test
    void theUrlOutranksHikarisJndiNameButNotMillponds() {
        var application = runner.withPropertyValues("spring.datasource.url=jdbc:h2:mem:general");

        assertBothAnswer(
                application.withPropertyValues(HIKARI + "data-source-jndi=jdbc/shop"), "SELECT DATABASE()", "GENERAL");
        assertThat(logged.warnings()).singleElement().asString().contains("data-source-jndi is ignored");
        application
                .withPropertyValues(MILLPOND + "data-source-jndi=jdbc/shop")
                .run(context -> assertThat(
                                context.getBean(MillpondDataSource.class).getJdbcUrl())
                        .isNull());
    }

    /** DevTools shuts down only the database of a pool that Boot defines, so its users rely on this. */
    @Test
    void anInMemoryDatabaseWithNoCloseDelayEndsWithThePool() {
        for (int start = 0; start < 2; start++) {
            runner.withPropertyValues("spring.datasource.url=jdbc:h2:mem:restarted")
                    .run(context -> {
                        var jdbc = new JdbcTemplate(context.getBean(MillpondDataSource.class));
                        assertThat(jdbc.queryForList("SHOW TABLES")).isEmpty();
                        jdbc.execute("CREATE TABLE orders (id int)");
                    });
        }
    }

    private static void assertBothHave(ApplicationContextRunner application, String setting, Object value) {
        for (boolean millpond : new boolean[] {false, true}) {
            application
                    .withPropertyValues(MILLPOND + "enabled=" + millpond)
                    .run(context ->
                            assertThat(context.getBean(DataSource.class)).hasFieldOrPropertyWithValue(setting, value));
        }
    }

    private static void assertBothAnswer(ApplicationContextRunner application, String query, String answer) {
        for (boolean millpond : new boolean[] {false, true}) {
            application
                    .withPropertyValues(MILLPOND + "enabled=" + millpond)
                    .run(context -> assertThat(ask(context.getBean(DataSource.class), query))
                            .isEqualTo(answer));
        }
    }

    private static String ask(DataSource source, String query) {
        return new JdbcTemplate(source).queryForObject(query, String.class);
    }
}
