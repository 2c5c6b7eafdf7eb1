package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DatabaseFileTest {
    private static Run load(String name) {
        return Run.of("load", "--url=jdbc:" + name, "--pool-size=1", "--coroutines=2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sqlite:%s",
                "sqlite:file:%s",
                "sqlite:%s?journal_mode=WAL",
                "sqlite:file:%s?mode=ro",
                "h2:%s",
                "h2:file:%s;MODE=MySQL"
            })
    void aMissingFileIsNamedAndNotCreated(String form, @TempDir Path directory) {
        Path file = directory.resolve("shpo.db");

        assertThat(load(form.formatted(file)).complaint()).contains(file + " does not exist");
        assertThat(directory).isEmptyDirectory();
    }

    @ParameterizedTest
    @ValueSource(strings = {"sqlite:file:%s?mode=rwc", "sqlite:%s?open_mode=6", "h2:%s;IFEXISTS=FALSE"})
    void aUrlMayAskForTheFileToBeCreated(String form, @TempDir Path directory) {
        Path file = directory.resolve("new.db");

        assertThat(load(form.formatted(file)).column(1)).containsExactly(1L);
        assertThat(directory).isNotEmptyDirectory();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sqlite:",
                "sqlite::memory:",
                "sqlite:file::memory:?cache=shared",
                "sqlite:file:shop?mode=memory&cache=shared",
                "h2:mem:shop",
                "h2:memFS:shop"
            })
    void aDatabaseInMemoryNeedsNoFile(String name) {
        assertThat(load(name).column(1)).containsExactly(1L);
    }

    @Test
    void whatExistsButCannotBeOpenedIsNotCalledMissing(@TempDir Path directory) {
        assertThat(load("sqlite:" + directory).complaint())
                .contains("Cannot connect")
                .doesNotContain("does not exist");
    }
}
