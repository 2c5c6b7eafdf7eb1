package dev.millpond.cli;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** The outcome of a sweep, and the shape of its JSON. */
record Sizing(
        String server,
        String query,
        int recommendedSize,
        int ruleOfThumb,
        @Nullable Capacity serverLimit,
        boolean stoppedByServerLimit,
        List<Sample> samples) {
    /** Two runs of one size differ by several per cent, so a tighter margin would follow the noise. */
    private static final double NEARLY_BEST = 0.9;

    /** The sizes to try: 1, 2, 3, 4, 6, 8, 12, 16 and so on, and the largest itself. */
    static List<Integer> steps(int largest) {
        List<Integer> sizes = new ArrayList<>();
        for (int size = 1; size < largest; size += Math.max(1, Integer.highestOneBit(size) / 2)) {
            sizes.add(size);
        }
        sizes.add(largest);
        return sizes;
    }

    /** The smallest size whose rate is nearly the best. */
    static int knee(List<Sample> samples) {
        double best = most(samples, Sample::queriesPerSecond);
        return samples.stream()
                .filter(sample -> sample.queriesPerSecond() >= NEARLY_BEST * best)
                .mapToInt(Sample::poolSize)
                .min()
                .orElseThrow();
    }

    String toJson() {
        Gson gson = new GsonBuilder()
                .setPrettyPrinting()
                .serializeNulls()
                .disableHtmlEscaping()
                .create();
        return gson.toJson(this) + "\n";
    }

    int coroutines() {
        return samples.getFirst().coroutines();
    }

    double most(ToDoubleFunction<Sample> figure) {
        return most(samples, figure);
    }

    private static double most(List<Sample> samples, ToDoubleFunction<Sample> figure) {
        return samples.stream().mapToDouble(figure).max().orElseThrow();
    }
}
