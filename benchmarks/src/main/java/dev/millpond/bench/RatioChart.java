package dev.millpond.bench;

import java.util.List;
import java.util.Locale;

/** An SVG chart of the ratios: a bar from 1x for each, on a logarithmic scale, with a tick at its target. */
final class RatioChart {
    private static final int WIDTH = 960;
    private static final int LEFT = 290;
    private static final int RIGHT = 770;
    private static final int TOP = 72;
    private static final int ROW = 20;
    private static final double LEAST = 0.25;
    private static final double MOST = 64;

    private final StringBuilder svg = new StringBuilder();

    private record Bar(String label, Result.Verdict verdict, double target) {}

    private RatioChart() {}

    static String of(List<Result> results) {
        List<Bar> bars = results.stream()
                .<Bar>mapMulti((result, sink) -> result.verdicts().forEach(verdict -> {
                    if (verdict.target() instanceof Target.Ratio target) {
                        String metric = target.metric() == Metric.RATE
                                ? ""
                                : ", " + target.metric().label();
                        sink.accept(new Bar(result.benchmark().name() + metric, verdict, target.factor()));
                    }
                }))
                .toList();
        return new RatioChart().draw(bars);
    }

    private String draw(List<Bar> bars) {
        int bottom = TOP + bars.size() * ROW;
        add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>",
                WIDTH, bottom + 16);
        add("<rect width='100%%' height='100%%' fill='white'/>");
        add("<text x='16' y='24' font-size='16' font-weight='bold'>How many times better Millpond is</text>");
        add("<text x='16' y='42' fill='#555'>A black tick marks the target, and an orange bar misses it.</text>");
        for (double ratio = LEAST; ratio <= MOST; ratio *= 2) {
            add("<path d='M%.1f %dV%d' stroke='%s'/>", x(ratio), TOP - 4, bottom, ratio == 1 ? "#555" : "#ddd");
            add(
                    "<text x='%.1f' y='%d' text-anchor='middle' fill='#555'>%sx</text>",
                    x(ratio), TOP - 9, Metric.rounded(ratio));
        }
        for (int row = 0; row < bars.size(); row++) {
            draw(bars.get(row), TOP + row * ROW);
        }
        return svg.append("</svg>\n").toString();
    }

    private void draw(Bar bar, int y) {
        Result.Verdict verdict = bar.verdict();
        double end = x(verdict.ratio());
        add("<text x='%d' y='%d' text-anchor='end'>%s</text>", LEFT - 10, y + 14, escaped(bar.label()));
        add(
                "<rect x='%.1f' y='%d' width='%.1f' height='14' fill='%s'/>",
                Math.min(x(1), end), y + 3, Math.max(1, Math.abs(end - x(1))), verdict.met() ? "#2b7bba" : "#e08a2e");
        add("<path d='M%.1f %dv18' stroke='black' stroke-width='2'/>", x(bar.target()), y + 1);
        add(
                "<text x='%d' y='%d' text-anchor='end' font-weight='bold'>%sx</text>",
                RIGHT + 50, y + 14, Metric.rounded(verdict.ratio()));
        add("<text x='%d' y='%d' fill='#555'>%s</text>", RIGHT + 56, y + 14, escaped(verdict.rival()));
    }

    private static double x(double ratio) {
        return LEFT + (RIGHT - LEFT) * Math.log(Math.clamp(ratio, LEAST, MOST) / LEAST) / Math.log(MOST / LEAST);
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would need a dependency.
    private void add(String format, Object... arguments) {
        svg.append(String.format(Locale.ROOT, format, arguments)).append('\n');
    }

    private static String escaped(String text) {
        return text.replace("&", "&amp;").replace("<", "&lt;");
    }
}
