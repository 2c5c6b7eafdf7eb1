package dev.millpond.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Linux's count of processor time, and of the part that a hypervisor gave to other guests. Zero elsewhere. */
record CpuTicks(long all, long stolen) {
    private static final Path STAT = Path.of("/proc/stat");
    private static final int STEAL = 7;

    static CpuTicks now() throws IOException {
        if (!Files.exists(STAT)) {
            return new CpuTicks(0, 0);
        }
        long[] ticks = Arrays.stream(Files.readAllLines(STAT).getFirst().split(" +", -1))
                .skip(1)
                .limit(STEAL + 1)
                .mapToLong(Long::parseLong)
                .toArray();
        return new CpuTicks(Arrays.stream(ticks).sum(), ticks[STEAL]);
    }

    double shareStolenSince(CpuTicks earlier) {
        return (double) (stolen - earlier.stolen) / (double) Math.max(1, all - earlier.all);
    }
}
