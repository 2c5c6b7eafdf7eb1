package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.acme.DbAutoConfiguration;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.annotation.Configurations;
import org.springframework.boot.context.annotation.ImportCandidates;
import org.springframework.util.ClassUtils;

/** Where the starter stands among the auto-configurations. */
class OrderTest {
    @Test
    void anotherStartersDataSourceWins() {
        DataSourceAutoConfigurationTest.application()
                .withConfiguration(AutoConfigurations.of(DbAutoConfiguration.class))
                .run(context ->
                        assertThat(context).getBeanNames(DataSource.class).containsExactly("acme"));
    }

    @Test
    void theOthersKeepTheirOrder() {
        List<String> all = ImportCandidates.load(AutoConfiguration.class, null).getCandidates().stream()
                .filter(name -> ClassUtils.isPresent(name, null))
                .toList();
        List<String> with = sorted(all.stream());

        assertThat(others(with)).containsExactlyElementsOf(sorted(others(all)));
        assertThat(with)
                .containsSequence(
                        MillpondDataSourceAutoConfiguration.class.getName(),
                        BootJdbc.find(null).orElseThrow().autoConfiguration());
    }

    private static Stream<String> others(List<String> names) {
        return names.stream().filter(name -> !name.startsWith("dev.millpond."));
    }

    private static List<String> sorted(Stream<String> names) {
        Class<?>[] classes =
                names.map(name -> ClassUtils.resolveClassName(name, null)).toArray(Class<?>[]::new);
        return Stream.of(Configurations.getClasses(AutoConfigurations.of(classes)))
                .map(Class::getName)
                .toList();
    }
}
