package dev.millpond.pool.internal.socket;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;

/** The limit that Linux control groups put on this process. The JVM rounds it up, so that 1.1 cores count as two. */
final class CpuQuota {
    private CpuQuota() {}

    /** The smallest quota on the way from this process's group to the root, or infinity. */
    static double cores(Path root) {
        Path mount = root.resolve("sys/fs/cgroup");
        double least = Double.POSITIVE_INFINITY;
        for (String line : read(root.resolve("proc/self/cgroup")).split("\n", -1)) {
            String[] fields = line.split(":", 3);
            if (fields.length == 3 && fields[1].isEmpty()) {
                least = Math.min(least, least(mount, fields[2], "cpu.max"));
            } else if (fields.length == 3 && List.of(fields[1].split(",")).contains("cpu")) {
                least = Math.min(
                        least, least(mount.resolve("cpu"), fields[2], "cpu.cfs_quota_us", "cpu.cfs_period_us"));
            }
        }
        return least;
    }

    /** In a container the group is mounted as the root, whatever its name. */
    private static double least(Path mount, String group, String... files) {
        double least = Double.POSITIVE_INFINITY;
        for (Path at = Path.of(mount.toString(), group); at != null && at.startsWith(mount); at = at.getParent()) {
            var text = new StringBuilder();
            for (String file : files) {
                text.append(read(at.resolve(file))).append(' ');
            }
            String[] quotaAndPeriod = text.toString().split(" ", -1);
            if (quotaAndPeriod[0].matches("\\d+") && quotaAndPeriod[1].matches("\\d+")) {
                least = Math.min(least, Double.parseDouble(quotaAndPeriod[0]) / Double.parseDouble(quotaAndPeriod[1]));
            }
        }
        return least;
    }

    /** Empty if there is no such file. A stream, since an interrupt would close a channel. */
    private static String read(Path file) {
        try (var in = new FileInputStream(file.toFile())) {
            return new String(in.readAllBytes(), StandardCharsets.US_ASCII).strip();
        } catch (IOException e) {
            return "";
        }
    }
}
