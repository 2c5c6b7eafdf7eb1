package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SqliteFileTest {
    private static Run load(String name) {
        return Run.of("load", "--url=jdbc:sqlite:" + name, "--pool-size=1", "--coroutines=2");
    }

    @ParameterizedTest
    @ValueSource(strings = {"%s", "file:%s", "%s?journal_mode=WAL", "file:%s?mode=ro", "%s?open_mode=1"})
    void aMissingFileIsNamedAndNotCreated(String form, @TempDir Path directory) {
        Path file = directory.resolve("shpo.db");

        assertThat(load(form.formatted(file)).complaint()).contains(file + " does not exist");
        assertThat(directory).isEmptyDirectory();
    }

    @ParameterizedTest
    @ValueSource(strings = {"file:%s?mode=rwc", "%s?open_mode=6"})
    void aUrlMayAskForTheFileToBeCreated(String form, @TempDir Path directory) {
        Path file = directory.resolve("new.db");

        assertThat(load(form.formatted(file)).column(1)).containsExactly(1L);
        assertThat(file).exists();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", ":memory:", "file::memory:?cache=shared", "file:shop?mode=memory&cache=shared"})
    void aDatabaseInMemoryNeedsNoFile(String name) {
        assertThat(load(name).column(1)).containsExactly(1L);
    }

    @Test
    void whatExistsButCannotBeOpenedIsNotCalledMissing(@TempDir Path directory) {
        assertThat(load(directory.toString()).complaint())
                .contains("Cannot connect")
                .doesNotContain("does not exist");
    }
}
