package dev.millpond.spring.boot3;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.spring.MillpondDataSourceAutoConfiguration;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration;
import org.springframework.boot.devtools.autoconfigure.DevToolsDataSourceAutoConfiguration;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

class DevToolsTest {
    @ImportAutoConfiguration({
        DataSourceAutoConfiguration.class,
        MillpondDataSourceAutoConfiguration.class,
        DevToolsDataSourceAutoConfiguration.class
    })
    static class Application {}

    @Test
    void aRestartBeginsWithAnEmptyDatabase() throws Exception {
        // DevTools switches itself off on a thread that has JUnit or a context runner on its stack.
        try (var thread = Executors.newSingleThreadExecutor()) {
            thread.submit(this::startAndStop).get();
            thread.submit(this::startAndStop).get();
        }
    }

    private void startAndStop() {
        try (var context = new AnnotationConfigApplicationContext()) {
            TestPropertyValues.of("spring.datasource.url=jdbc:h2:mem:restarted;DB_CLOSE_DELAY=-1")
                    .applyTo(context);
            context.register(Application.class);
            context.refresh();

            var jdbc = new JdbcTemplate(context.getBean(MillpondDataSource.class));
            assertThat(jdbc.queryForList("SHOW TABLES")).isEmpty();
            jdbc.execute("CREATE TABLE orders (id int)");
        }
    }
}
