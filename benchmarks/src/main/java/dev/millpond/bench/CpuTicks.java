package dev.millpond.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Linux's count of processor time: all of it, the idle part, and what a hypervisor gave to others. Zero elsewhere. */
record CpuTicks(long all, long idle, long stolen) {
    private static final Path STAT = Path.of("/proc/stat");
    private static final int IDLE = 3;
    private static final int IO_WAIT = 4;
    private static final int STEAL = 7;
    private static final long NANOS_PER_TICK = 10_000_000;

    static CpuTicks now() {
        if (!Files.exists(STAT)) {
            return new CpuTicks(0, 0, 0);
        }
        try {
            long[] ticks = Arrays.stream(Files.readAllLines(STAT).getFirst().split(" +", -1))
                    .skip(1)
                    .limit(STEAL + 1)
                    .mapToLong(Long::parseLong)
                    .toArray();
            return new CpuTicks(Arrays.stream(ticks).sum(), ticks[IDLE] + ticks[IO_WAIT], ticks[STEAL]);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    double shareStolenSince(CpuTicks earlier) {
        return (double) (stolen - earlier.stolen) / (double) Math.max(1, all - earlier.all);
    }

    long busyNanosSince(CpuTicks earlier) {
        return (busy() - earlier.busy()) * NANOS_PER_TICK;
    }

    private long busy() {
        return all - idle - stolen;
    }
}
