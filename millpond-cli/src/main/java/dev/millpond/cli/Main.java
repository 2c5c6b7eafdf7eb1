package dev.millpond.cli;

import java.io.PrintWriter;
import java.util.logging.LogManager;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.ScopeType;

/** The entry point. Every failure becomes one line on standard error, with any password taken out. */
@Command(
        name = "millpond",
        description = "Loads and sizes a connection pool.",
        mixinStandardHelpOptions = true,
        versionProvider = Main.Version.class,
        showDefaultValues = true,
        sortOptions = false,
        usageHelpWidth = 100,
        scope = ScopeType.INHERIT)
public final class Main {
    private Main() {}

    /** Exits with 0 on success, 1 if the run failed, and 2 for a wrong command line. */
    public static void main(String[] args) {
        LogManager.getLogManager().reset(); // Drivers log what they throw, some with the whole URL.
        var out = new PrintWriter(System.out, true, System.out.charset());
        var err = new PrintWriter(System.err, true, System.err.charset());
        System.exit(run(Terminal.of(out, err), args));
    }

    static int run(Terminal terminal, String... args) {
        var secrets = new Secrets(args);
        return new CommandLine(new Main())
                .addSubcommand(new LoadCommand(terminal, secrets))
                .addSubcommand(new SizeCommand(terminal, secrets))
                .setExpandAtFiles(false) // A parameter may well start with "@".
                .setOut(terminal.out())
                .setErr(terminal.err())
                .setParameterExceptionHandler((mistake, _) -> {
                    terminal.fail(secrets.hide(mistake.getMessage() + " (see --help)"));
                    return CommandLine.ExitCode.USAGE;
                })
                .setExecutionExceptionHandler((failure, _, _) -> {
                    terminal.fail(secrets.hide(Failure.describe(failure)));
                    return CommandLine.ExitCode.SOFTWARE;
                })
                .execute(args);
    }

    static final class Version implements IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"millpond " + Main.class.getPackage().getImplementationVersion()};
        }
    }
}
