package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import dev.millpond.testkit.MariaDbServer;
import dev.millpond.testkit.PostgresServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SizeTest {
    @Test
    void theTerminalTheJsonAndTheChartTellOfOneSweep(@TempDir Path directory) throws Exception {
        Path json = directory.resolve("size.json");
        Path svg = directory.resolve("size.svg");
        String query = "SELECT '</text>&\"%s' WHERE 1 < 2";

        Run run =
                Run.of("size", "--max=5", "--cores=8", "--disks=2", "--query", query, "--json=" + json, "--svg=" + svg);

        assertThat(run.column(0)).containsExactly(1L, 2L, 3L, 4L, 5L);
        assertThat(run.err().lines()).hasSize(5).last().asString().contains("4/5");
        Sizing sizing = new Gson().fromJson(Files.readString(json), Sizing.class);
        assertThat(sizing.query()).isEqualTo(query);
        assertThat(sizing.ruleOfThumb()).isEqualTo(18);
        assertThat(sizing.samples()).extracting(Sample::poolSize).containsExactly(1, 2, 3, 4, 5);
        assertThat(run.out())
                .contains("Recommended:    " + sizing.recommendedSize() + ",", "Rule of thumb:  18", "<- knee");
        var chart =
                DocumentBuilderFactory.newDefaultInstance().newDocumentBuilder().parse(svg.toFile());
        assertThat(chart.getElementsByTagName("text").item(0).getTextContent()).isEqualTo(query);
        assertThat(chart.getElementsByTagName("circle").getLength()).isEqualTo(10);
    }

    @Test
    void theKneeIsTheSmallestSizeThatIsNearlyBest() {
        List<Sample> samples =
                List.of(sample(1, 400), sample(2, 890), sample(4, 910), sample(8, 1000), sample(16, 700));

        assertThat(Sizing.knee(samples)).isEqualTo(4);
    }

    private static Sample sample(int size, double rate) {
        return new Sample(100, size, size, 1, 1, rate, 1, 1, 1);
    }

    @Test
    void stepsWidenAndEndAtTheLargest() {
        assertThat(Sizing.steps(1)).containsExactly(1);
        assertThat(Sizing.steps(40)).containsExactly(1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40);
    }

    @Test
    void postgresKeepsConnectionsForOthers() {
        try (var server = PostgresServer.start("max_connections=12")) {
            Run sweep = Run.on(server, server.url(), "size");

            // Twelve, less three reserved, two spare and the one that watches.
            assertThat(sweep.column(0)).startsWith(1L, 2L, 3L).allMatch(size -> size <= 6);
            assertThat(sweep.out()).contains("max_connections less those reserved is 9", "The sweep stopped at");
            assertThat(Run.on(server, server.url(), "load").complaint()).contains("A pool of 10 would leave");
            assertThat(server.log()).doesNotContain("too many", "slots are reserved");

            server.execute("ALTER ROLE app CONNECTION LIMIT 3");
            assertThat(Run.on(server, server.url(), "size").complaint()).contains("user's CONNECTION LIMIT is 3");
        }
    }

    @Test
    void aMariaDbUsersOwnLimitCounts() {
        var server = MariaDbServer.shared();
        server.execute(
                "CREATE USER limited IDENTIFIED BY 'hunter2' WITH MAX_USER_CONNECTIONS 6",
                "GRANT SELECT ON millpond.* TO limited");

        Run run = Run.in(Map.of(Workload.PASSWORD, "hunter2"), "", "size", "--url", server.url(), "--user=limited");

        assertThat(run.column(0)).startsWith(1L, 2L).allMatch(size -> size <= 3);
        assertThat(run.out()).contains("max_user_connections is 6");
    }

    @Test
    void aFileThatCannotBeWrittenIsRefusedBeforeTheSweep(@TempDir Path directory) {
        assertThat(Run.of("size", "--svg=" + directory.resolve("missing/size.svg"))
                        .mistake())
                .contains("--svg", "a directory that exists");
        assertThat(Run.of("size", "--json=" + directory).mistake()).contains("--json", "must be a file");
        Path both = directory.resolve("size");
        assertThat(Run.of("size", "--json=" + both, "--svg=" + directory.resolve("./size"))
                        .mistake())
                .contains("the same file");
    }

    @Test
    void aPathThroughALinkLeadsWhereTheShellsWould(@TempDir Path directory) throws Exception {
        Path target = Files.createDirectories(directory.resolve("real/inner"));
        Path link = Files.createSymbolicLink(directory.resolve("link"), target);

        Run run = Run.of("size", "--max=1", "--json=" + link.resolve("../size.json"));

        assertThat(run.exit()).as(run.err()).isZero();
        assertThat(directory.resolve("real/size.json")).exists();
        assertThat(directory.resolve("size.json")).doesNotExist();
        assertThat(Run.of("size", "--json=" + link.resolve("size"), "--svg=" + target.resolve("size"))
                        .mistake())
                .contains("the same file");
    }

    @Test
    void negativeDisksAreAMistake() {
        assertThat(Run.of("size", "--disks=-1").mistake()).contains("--disks is -1");
    }
}
