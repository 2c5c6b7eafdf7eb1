package dev.millpond.cli;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Words a wrong command line. An argument that matches nothing may be a password, so none is repeated. */
final class Mistakes {
    private static final String NO_PASSWORD_OPTION = "No option takes a password, since other users can see a command"
            + " line. Set " + Workload.PASSWORD + ", or pass --ask-password alone.";

    private Mistakes() {}

    static String describe(ParameterException mistake, String... arguments) {
        CommandSpec command = mistake.getCommandLine().getCommandSpec();
        if (givesPassword(arguments)) {
            return NO_PASSWORD_OPTION;
        }
        if (command.parent() == null || command.helpCommand()) {
            String typed = arguments[arguments[0].equals("help") && arguments.length > 1 ? 1 : 0];
            return unknown("command", typed, command.root().subcommands().keySet())
                            .orElse("The first argument must be a command: load or size.")
                    + " (see millpond help)";
        }
        String help = " (see millpond help " + command.name() + ")";
        if (!(mistake instanceof UnmatchedArgumentException unmatched)
                || unmatched.getUnmatched().isEmpty()) {
            return mistake.getMessage() + help;
        }
        String stray = unmatched.getUnmatched().getFirst();
        if (!stray.startsWith("-")) {
            return at("Unexpected value", stray, arguments) + " Put quotes around a value with spaces." + help;
        }
        List<String> options =
                command.options().stream().map(OptionSpec::longestName).toList();
        return unknown("option", stray.split("=", 2)[0], options).orElse(at("Unknown option", stray, arguments)) + help;
    }

    /** In the spellings of other tools: --password x, --pass=x, -px, -a x, or a value after --ask-password. */
    private static boolean givesPassword(String... arguments) {
        return IntStream.range(0, arguments.length)
                .anyMatch(i -> arguments[i].matches("(?is)--?(pass|pw).*|-[aw]|-p(?!ool|aram).*|--ask-password=.*")
                        || (i > 0 && arguments[i - 1].equals("--ask-password") && !arguments[i].startsWith("-")));
    }

    private static String at(String what, String stray, String... arguments) {
        return what + " as argument " + (List.of(arguments).lastIndexOf(stray) + 1) + ".";
    }

    /** Suggests the name that shares the most pairs of letters with what was typed, if that is enough to go by. */
    private static Optional<String> unknown(String kind, String typed, Collection<String> names) {
        return names.stream()
                .max(Comparator.comparingDouble(name -> likeness(typed, name)))
                .filter(name -> likeness(typed, name) >= 0.4)
                .map(name -> "Unknown " + kind + ". Did you mean " + name + "?");
    }

    private static double likeness(String one, String other) {
        Set<String> ours = pairs(one);
        Set<String> theirs = pairs(other);
        return 2.0 * ours.stream().filter(theirs::contains).count() / (ours.size() + theirs.size());
    }

    private static Set<String> pairs(String name) {
        String padded = " " + name.replace("-", "").toLowerCase(Locale.ROOT) + " ";
        return IntStream.range(1, padded.length())
                .mapToObj(i -> padded.substring(i - 1, i + 1))
                .collect(Collectors.toSet());
    }
}
