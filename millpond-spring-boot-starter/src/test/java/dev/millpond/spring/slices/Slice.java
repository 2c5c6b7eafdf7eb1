package dev.millpond.spring.slices;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.testkit.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.ContextConfiguration;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.test.context.TestPropertySource;

/** What every test slice must show. The slices' annotations are in other packages in each version of Boot. */
@DirtiesContext
@ContextConfiguration(classes = Slice.Application.class)
@TestPropertySource(
        properties = {
            "spring.flyway.enabled=false",
            "spring.main.banner-mode=off",
            "spring.datasource.millpond.session-reset=always"
        })
public abstract class Slice {
    @SpringBootConfiguration(proxyBeanMethods = false)
    @AutoConfigurationPackage
    public static class Application {}

    @Autowired
    DataSource dataSource;

    String product() {
        return "H2";
    }

    @Test
    void runsOnMillpond() throws SQLException {
        var pool = (MillpondDataSource) dataSource;
        try (Connection connection = pool.getConnection()) {
            assertThat(connection.getMetaData().getDatabaseProductName()).isEqualTo(product());
        }
        assertThat(pool.getSessionReset()).hasToString("ALWAYS");
    }

    /** A database of the test's own, as Testcontainers gives, which Boot does not replace with an embedded one. */
    public abstract static class OnOwnDatabase extends Slice {
        @DynamicPropertySource
        static void database(DynamicPropertyRegistry properties) {
            var server = PostgresServer.shared();
            properties.add("spring.datasource.url", server::url);
            properties.add("spring.datasource.username", server::user);
            properties.add("spring.datasource.password", server::password);
        }

        @Override
        String product() {
            return "PostgreSQL";
        }
    }
}
