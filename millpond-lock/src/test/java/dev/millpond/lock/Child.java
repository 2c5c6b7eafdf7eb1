package dev.millpond.lock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Another JVM, which obeys the commands of {@link ChildMain}. */
final class Child implements AutoCloseable {
    private final Process process;
    private final PrintWriter commands;

    Child(String... jvmFlags) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-Xmx64m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                "-XX:ErrorFile=target/child-crash-%p.log"));
        command.addAll(List.of(jvmFlags));
        command.addAll(List.of("-cp", "target/classes:target/test-classes", ChildMain.class.getName()));
        try {
            process = new ProcessBuilder(command).redirectErrorStream(true).start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        commands = new PrintWriter(process.outputWriter(UTF_8), true);
    }

    void tell(String command, Object argument, Path path) {
        commands.println(command + " " + argument + " " + path);
    }

    String answer() throws Exception {
        return Coroutine.call(process.inputReader(UTF_8)::readLine).join();
    }

    String ask(String command, Object argument, Path path) throws Exception {
        tell(command, argument, path);
        return answer();
    }

    void order(String command, Object argument, Path path) throws Exception {
        assertThat(ask(command, argument, path)).isEqualTo("done");
    }

    /** Whether the child can take the lock right now. It releases it again. */
    boolean canTake(Subject subject, Path path) throws Exception {
        String answer = ask("probe", subject, path);
        assertThat(answer).isIn("true", "false");
        return answer.equals("true");
    }

    void signal(String name) throws Exception {
        assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    /** Sends SIGKILL and waits for the end. */
    void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }
}
