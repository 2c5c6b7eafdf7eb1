package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.SqlServer;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A finished run of the command line. */
record Run(int exit, String out, String err) {
    static Run of(String... args) {
        return in(Map.of(), "", args);
    }

    /** Runs as the server's ordinary user, with the password in the environment. */
    static Run on(SqlServer server, String url, String... args) {
        return in(Map.of(Workload.PASSWORD, server.password()), "", with(args, "--url", url, "--user", server.user()));
    }

    /** Runs briefly, with {@code typed} as the answer to any prompt. */
    static Run in(Map<String, String> environment, String typed, String... args) {
        return exactly(
                environment, typed, List.of(args).contains("--duration") ? args : with(args, "--duration", "40ms"));
    }

    static Run exactly(Map<String, String> environment, String typed, String... args) {
        var out = new StringWriter();
        var err = new StringWriter();
        var terminal =
                new Terminal(new PrintWriter(out, true), new PrintWriter(err, true), environment, false, () -> typed);
        int exit = Main.run(terminal, args);
        return new Run(exit, out.toString(), err.toString());
    }

    static String[] with(String[] args, String... more) {
        var all = new ArrayList<>(List.of(args));
        all.addAll(List.of(more));
        return all.toArray(String[]::new);
    }

    /** One column of the table's rows. */
    List<Long> column(int index) {
        assertThat(exit).as(err).isZero();
        return out.lines()
                .filter(line -> line.matches(" *[\\d,]+ .*"))
                .map(line -> Long.valueOf(line.strip().split(" +", -1)[index].replace(",", "")))
                .toList();
    }

    /** The one line that a wrong command line prints. */
    String mistake() {
        assertThat(exit).as(err).isEqualTo(2);
        return complaint();
    }

    /** The one line that a failure prints. */
    String complaint() {
        assertThat(exit).as(out).isNotZero();
        assertThat(err).hasLineCount(1).startsWith("millpond: ");
        return err;
    }
}
