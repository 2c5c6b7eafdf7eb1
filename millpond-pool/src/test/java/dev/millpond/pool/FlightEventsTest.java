package dev.millpond.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FlightEventsTest {
    @Test
    void aRecordingStartedLaterHearsOfEachTrouble(@TempDir Path directory) throws Exception {
        Path file = directory.resolve("pool.jfr");
        var refuse = new AtomicBoolean();
        Pool<Object> pool = Pool.builder(() -> {
                    if (refuse.getAndSet(false)) {
                        throw new IOException("a secret");
                    }
                    return new Object();
                })
                .name("recorded")
                .maximumSize(1)
                .build();
        try (pool;
                Lease<Object> held = pool.get();
                var recording = new Recording()) {
            recording.start();
            Thread patient = Thread.ofVirtual().name("patient").unstarted(() -> borrow(pool));
            patient.start();
            await().until(() -> pool.stats().waiting() == 1);
            assertThatThrownBy(() -> pool.get(Duration.ofMillis(30))).isInstanceOf(PoolException.Timeout.class);
            refuse.set(true);
            held.replace();
            held.close();
            patient.join();
            recording.dump(file);
        }

        List<RecordedEvent> events = RecordingFile.readAllEvents(file);
        assertThat(named(events, "Timeout")).singleElement().satisfies(event -> {
            assertThat(event.getDuration("waited")).isGreaterThanOrEqualTo(Duration.ofMillis(30));
            assertThat(event.getStackTrace().getFrames())
                    .anyMatch(frame -> frame.getMethod().getType().getName().endsWith("FlightEventsTest"));
        });
        assertThat(named(events, "SlowWait"))
                .anyMatch(event -> event.getThread().getJavaName().equals("patient"));
        assertThat(named(events, "Reconnect")).hasSize(1);
        assertThat(named(events, "Lost")).map(e -> e.getString("reason")).containsExactly("DISCARDED");
        assertThat(named(events, "OpenFailed")).map(e -> e.getString("failure")).containsExactly("java.io.IOException");
    }

    private static void borrow(Pool<Object> pool) {
        try {
            pool.get().close();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    private static List<RecordedEvent> named(List<RecordedEvent> events, String name) {
        return events.stream()
                .filter(event -> event.getEventType().getName().equals("dev.millpond." + name))
                .filter(event -> event.getString("pool").equals("recorded"))
                .toList();
    }
}
