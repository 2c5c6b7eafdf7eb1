package dev.millpond.cli;

import java.io.Console;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * The world outside the program.
 *
 * @param interactive whether a person is watching, so that a line can be redrawn
 * @param prompt asks for a password without showing it
 */
record Terminal(
        PrintWriter out,
        PrintWriter err,
        Map<String, String> environment,
        boolean interactive,
        Supplier<String> prompt) {
    private static final int BAR = 30;

    static Terminal of(PrintWriter out, PrintWriter err) {
        Optional<Console> console = Optional.ofNullable(System.console()).filter(Console::isTerminal);
        return new Terminal(
                out,
                err,
                System.getenv(),
                console.isPresent(),
                () -> console.map(c -> c.readPassword("Password: "))
                        .map(String::new)
                        .orElseThrow(() -> new Failure("There is no terminal to ask for the password on. Set "
                                + Workload.PASSWORD + " instead.")));
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would need a dependency.
    void line(String format, Object... arguments) {
        out.println(String.format(Locale.ROOT, format, arguments).stripTrailing());
    }

    /** Redraws the progress bar; in a log, where that would be noise, adds a line. */
    void progress(int done, int total, String doing) {
        int filled = BAR * done / total;
        err.printf(
                interactive ? "\r[%s%s] %d/%d %s" : "[%s%s] %d/%d %s%n",
                "#".repeat(filled),
                "-".repeat(BAR - filled),
                done,
                total,
                doing);
    }

    void clearProgress() {
        if (interactive) {
            err.printf("\r%s\r", " ".repeat(2 * BAR + 10));
        }
    }

    void fail(String message) {
        clearProgress();
        err.println("millpond: " + message.strip().replaceAll("\\s*\\R\\s*", " "));
    }
}
