package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CommandLineTest {
    private static Run run(String line) {
        return Run.exactly(Map.of(), "", line.isEmpty() ? new String[0] : line.split(" "));
    }

    @ParameterizedTest
    @CsvSource({
        "'',millpond help load",
        "help,millpond help load",
        "help load,--param 1..5000",
        "size -h,--svg size.svg"
    })
    void usageHasExamples(String line, String example) {
        Run run = run(line);

        assertThat(run.exit()).as(run.err()).isZero();
        assertThat(run.out()).startsWith("Usage: millpond").containsSubsequence("Examples:", example);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            laod                   | Did you mean load?
            sise --max 4           | Did you mean size?
            help lod               | Did you mean load?
            load --poolsize 4      | Did you mean --pool-size?
            load -pool-size 4      | Did you mean --pool-size?
            load --pipelining      | Did you mean --compare-pipelining?
            size --qeury=x         | Did you mean --query?
            load --zzz             | Unknown option as argument 2
            load --query SELECT 1  | Put quotes around
            --url jdbc:h2:mem:x    | must be a command
            """)
    void aMistakeGetsASuggestion(String line, String suggestion) {
        assertThat(run(line).mistake()).contains(suggestion);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "--password hunter2",
                "--password=hunter2",
                "--password --hunter2",
                "--pwd hunter2",
                "-phunter2",
                "-p hunter2",
                "-a hunter2",
                "--ask-password hunter2",
                "--ask-password=hunter2",
                "--user --password=hunter2 x"
            })
    void aPasswordAmongTheArgumentsIsNotRepeated(String arguments) {
        assertThat(run("load " + arguments).mistake())
                .contains(Workload.PASSWORD)
                .doesNotContain("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "hunter2",
                "help hunter2",
                "load hunter2",
                "load --secret hunter2",
                "load --auth=hunter2",
                "load -xhunter2",
                "load --user app hunter2",
                "load --coroutines --url=redis://:hunter2@127.0.0.1"
            })
    void nothingThatMatchesNoOptionIsRepeated(String line) {
        assertThat(run(line).mistake()).doesNotContain("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"1-3", "1...3", "1:3", "1 - 3", "1 .. 3", "1 to 3", "[1..3]", "1..5,000", "1..5k", "1\u20133"})
    void aRangeInAnotherNotationIsRefused(String range) {
        assertThat(Run.of("load", "--query=SELECT ?", "--param", range).mistake())
                .contains("1..5000", "text:" + range);
    }

    @Test
    void everyBigintIsANumber() {
        var parser = new Parameter.Parser();

        assertThat(parser.convert("1541815603606036480").next()).isEqualTo(1541815603606036480L);
        assertThat(parser.convert("9223372036854775807").next()).isEqualTo(Long.MAX_VALUE);
        assertThat(parser.convert("1..9223372036854775807").next()).isInstanceOf(Long.class);
        assertThat(parser.convert("9223372036854775808").next()).isEqualTo("9223372036854775808");
        assertThat(run("load --url=jdbc:h2:mem: --param=1..9223372036854775808").mistake())
                .contains("too large for a range");
    }

    @ParameterizedTest
    @ValueSource(strings = {"1..", "1..5e6", "1..1.5M", "1..5,1..9"})
    void aRangeWithoutANumberAtItsEndIsRefused(String range) {
        assertThat(Run.of("load", "--url=jdbc:h2:mem:", "--query=SELECT ?", "--param", range)
                        .mistake())
                .contains("1..5000", "text:" + range);
    }

    @Test
    void aQueryIsNotSearchedForPasswords() {
        String query = "SELECT 1 FROM flights_2024 WHERE passengers = 2";

        assertThat(Run.of("load", "--url=jdbc:h2:mem:", "--query", query).complaint())
                .contains(query);
        assertThat(Run.of("load", "--url=jdbc:h2:mem:", "--query=" + query).complaint())
                .contains(query);
    }

    @Test
    void textStaysText() {
        var parser = new Parameter.Parser();

        assertThat(parser.convert("text:1-3").next()).isEqualTo("1-3");
        assertThat(parser.convert("text:7").next()).isEqualTo("7");
        assertThat(parser.convert("2027-01-02").next()).isEqualTo("2027-01-02");
        assertThat(parser.convert("1.5").next()).isEqualTo("1.5");
    }
}
