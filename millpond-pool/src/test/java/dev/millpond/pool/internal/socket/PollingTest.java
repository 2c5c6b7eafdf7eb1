package dev.millpond.pool.internal.socket;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.millpond.testkit.ChildJvm;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PollingTest {
    @TempDir
    Path root;

    private void write(String file, String text) throws IOException {
        Files.createDirectories(root.resolve(file).getParent());
        Files.writeString(root.resolve(file), text + "\n");
    }

    @Test
    void theQuotaIsTheSmallestOnTheWayToTheRoot() throws IOException {
        assertThat(CpuQuota.cores(root)).isInfinite();
        write("proc/self/cgroup", "0::/pods/app");
        write("sys/fs/cgroup/pods/app/cpu.max", "max 100000");
        assertThat(CpuQuota.cores(root)).isInfinite();
        write("sys/fs/cgroup/pods/cpu.max", "150000 100000");
        assertThat(CpuQuota.cores(root)).isEqualTo(1.5);
    }

    @Test
    void theOlderControlGroupsAreReadAsAContainerMountsThem() throws IOException {
        write("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1234");
        write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
        write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
        assertThat(CpuQuota.cores(root)).isInfinite();
        write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "110000");
        assertThat(CpuQuota.cores(root)).isEqualTo(1.1);
    }

    @ParameterizedTest
    @CsvSource({"true, 2", "false, 2", "true, 1"})
    void onlyALoneCallerPollsAndOnlyWhereThatIsAllowed(boolean on, int cores) throws Exception {
        boolean allowed = on && cores > 1 && CpuQuota.cores(Path.of("/")) >= 2;
        ChildJvm.run(
                getClass(),
                List.of("-Dmillpond.polling=" + on, "-XX:ActiveProcessorCount=" + cores, "-XX:TieredStopAtLevel=1"),
                String.valueOf(allowed));
    }

    public static void main(String[] arguments) throws Exception {
        var mine = new BusyPoll();
        var theirs = new BusyPoll();
        assertThat(IntStream.range(0, 50).anyMatch(i -> mine.noteRequest()))
                .isEqualTo(Boolean.parseBoolean(arguments[0]));
        try (var other = Executors.newSingleThreadExecutor()) {
            for (int i = 0; i < 200; i++) {
                assertThat(other.submit(theirs::noteRequest).get()).isFalse();
                assertThat(mine.noteRequest()).isFalse();
            }
        }
    }

    @Test
    void bytesThatNobodyReadsDoNotKeepThePollerBusyAndALaterWaitIsStillWoken() throws Exception {
        try (var server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                var channel = SocketChannel.open(server.getLocalAddress());
                SocketChannel peer = server.accept()) {
            channel.configureBlocking(false);
            Poller.Watch watch = Poller.watch(channel, SelectionKey.OP_READ);
            for (int i = 0; i < 2; i++) {
                peer.write(ByteBuffer.allocate(1));
                await().pollInSameThread().atMost(Duration.ofSeconds(20)).until(() -> watch.await(Long.MAX_VALUE, 0));
                await().atMost(Duration.ofSeconds(20)).until(() -> !watch.isArmed());
                assertThat(channel.read(ByteBuffer.allocate(8))).isOne();
            }
            channel.close();
            watch.close();
        }
    }
}
