package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** The list of licences is written by hand, so this keeps it in step with what the build unpacks. */
class LicencesTest {
    private static final Path LICENCES = Path.of("target/classes/META-INF/licenses");

    @Test
    void everyBundledLibraryIsListed() {
        String[] libraries = LICENCES.toFile().list((folder, name) -> !name.equals("README.txt"));

        assertThat(libraries).contains("postgresql", "mariadb-java-client", "h2");
        assertThat(LICENCES.resolve("README.txt")).content().contains(libraries);
    }

    @Test
    void theTextsThatTheListPointsToAreThere() {
        assertThat(LICENCES.resolve("mysql-connector-j/LICENSE"))
                .content()
                .contains("The Universal FOSS Exception, Version 1.0", "GNU LESSER GENERAL PUBLIC LICENSE");
        assertThat(LICENCES.resolve("slf4j-api/META-INF/LICENSE.txt")).content().contains("free  of charge");
        assertThat(LICENCES.resolve("commons-pool2/META-INF/LICENSE.txt"))
                .content()
                .contains("Apache License");
    }
}
