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
        footerHeading = "%nExamples:%n",
        footer = {
            "  millpond load                 1,024 coroutines on an embedded database",
            "  millpond size --url jdbc:postgresql://localhost/shop --user shop --ask-password",
            "  millpond help load            the options of a command, with more examples"
        },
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
        var passwords = new Passwords(args);
        return new CommandLine(new Main())
                .addSubcommand(new LoadCommand(terminal, passwords))
                .addSubcommand(new SizeCommand(terminal, passwords))
                .addSubcommand(new CommandLine.HelpCommand())
                .setExpandAtFiles(false) // A parameter may well start with "@".
                .setOut(terminal.out())
                .setErr(terminal.err())
                .setParameterExceptionHandler((mistake, _) -> {
                    terminal.fail(passwords.hide(Mistakes.describe(mistake, args)));
                    return CommandLine.ExitCode.USAGE;
                })
                .setExecutionExceptionHandler((failure, _, _) -> {
                    terminal.fail(passwords.hide(Failure.describe(failure)));
                    return CommandLine.ExitCode.SOFTWARE;
                })
                .execute(args.length == 0 ? new String[] {"--help"} : args);
    }

    static final class Version implements IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"millpond " + Main.class.getPackage().getImplementationVersion()};
        }
    }
}
