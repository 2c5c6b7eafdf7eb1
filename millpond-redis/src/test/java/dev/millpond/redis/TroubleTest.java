package dev.millpond.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.RedisServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs each of {@link Trouble}'s scenarios in a JVM that it may ruin. */
class TroubleTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "busyCarriers",
                "pinnedCarriers",
                "lastCarrierTaken",
                "fullHeap",
                "fullHeapAtDiscard",
                "stackOverflows",
                "idleClients",
                "classLoader"
            })
    void theClientComesThrough(String scenario, @TempDir Path directory) throws Exception {
        Path log = directory.resolve("log");
        try (var server = RedisServer.start()) {
            Process child = new ProcessBuilder(
                            Path.of(System.getProperty("java.home"), "bin", "java")
                                    .toString(),
                            scenario.startsWith("fullHeap") ? "-Xmx24m" : "-Xmx256m",
                            "-XX:+UseSerialGC",
                            "-Djdk.virtualThreadScheduler.parallelism=2",
                            "-Djdk.virtualThreadScheduler.maxPoolSize=2",
                            "-cp",
                            System.getProperty("java.class.path"),
                            Trouble.class.getName(),
                            scenario,
                            server.url())
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
            try {
                assertThat(child.waitFor(100, TimeUnit.SECONDS) && child.exitValue() == 0)
                        .withFailMessage(Files.readString(log))
                        .isTrue();
            } finally {
                child.destroyForcibly();
            }
        }
    }
}
