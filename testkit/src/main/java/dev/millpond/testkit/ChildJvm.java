package dev.millpond.testkit;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Runs a test's {@code main} in a JVM of its own, where it may fill the heap or take every carrier. */
public final class ChildJvm {
    private static final int LIMIT_SECONDS = 60;

    private ChildJvm() {}

    /** Fails, with what the JVM printed, unless it exits with status zero. */
    public static void run(Class<?> main, List<String> flags, String... arguments)
            throws IOException, InterruptedException {
        launch(List.of(), main, flags, arguments);
    }

    /** The same, in a JVM that may open so few files that it can call {@link Trouble#takeDescriptors}. */
    public static void runWithFewFiles(Class<?> main, String... arguments) throws IOException, InterruptedException {
        List<String> flags = List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1");
        launch(List.of("sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh"), main, flags, arguments);
    }

    private static void launch(List<String> launcher, Class<?> main, List<String> flags, String... arguments)
            throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(launcher);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(flags);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        command.addAll(List.of(arguments));
        Path output = Files.createTempFile("millpond-jvm", ".log");
        Process jvm = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            boolean ended = jvm.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS);
            if (!ended || jvm.exitValue() != 0) {
                throw new AssertionError((ended ? "The JVM failed:\n" : "The JVM hung:\n") + Files.readString(output));
            }
        } finally {
            jvm.destroyForcibly();
            Files.delete(output);
        }
    }
}
