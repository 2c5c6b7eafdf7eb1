package dev.millpond.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An SVG chart of a page's headline ratios: a bar from 1x for each, on a logarithmic scale. */
final class RatioChart {
    private static final int WIDTH = 960;
    private static final int LEFT = 440;
    private static final int RIGHT = 760;
    private static final int TOP = 72;
    private static final int ROW = 24;
    private static final double LEAST = 0.25;
    private static final double MOST = 16;

    private final StringBuilder svg = new StringBuilder();

    /** A row of the page's own table of headline figures: its plain words, and the benchmark that it stands for. */
    private static final Pattern HEADLINE = Pattern.compile("(?m)^\\| ([^|`]+) \\| `([^`]+)` \\|$");

    /** The peer's name, its figure and the ratio, in the first row of a benchmark. */
    private static final Pattern RATIO = Pattern.compile("\\| ([^|]+?),? [\\d.]+[^|]* \\| \\*\\*([\\d.]+)x\\*\\*");

    private record Bar(String label, String rival, double ratio) {}

    private RatioChart() {}

    static String of(String page) {
        Map<String, String> rows = Report.rowsOf(page);
        var bars = new ArrayList<Bar>();
        HEADLINE.matcher(page).results().forEach(headline -> {
            Matcher ratio = RATIO.matcher(rows.getOrDefault(headline.group(2), ""));
            if (!ratio.find()) {
                throw new IllegalArgumentException("The report has no ratio for " + headline.group(2) + ".");
            }
            bars.add(new Bar(headline.group(1), ratio.group(1).replace("\\", ""), Double.parseDouble(ratio.group(2))));
        });
        return new RatioChart().draw(bars);
    }

    private String draw(List<Bar> bars) {
        int bottom = TOP + bars.size() * ROW;
        add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>",
                WIDTH, bottom + 16);
        add("<rect width='100%%' height='100%%' fill='white'/>");
        add("<text x='16' y='24' font-size='16' font-weight='bold'>How many times better Millpond is</text>");
        add("<text x='16' y='42' fill='#555'>Against the peer at the right. Blue is a win, and orange a loss.</text>");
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
        double end = x(bar.ratio());
        add("<text x='%d' y='%d' text-anchor='end'>%s</text>", LEFT - 10, y + 14, escaped(bar.label()));
        add(
                "<rect x='%.1f' y='%d' width='%.1f' height='14' fill='%s'/>",
                Math.min(x(1), end),
                y + 3,
                Math.max(1, Math.abs(end - x(1))),
                bar.ratio() >= 1 ? "#2b7bba" : "#e08a2e");
        add(
                "<text x='%d' y='%d' text-anchor='end' font-weight='bold'>%sx</text>",
                RIGHT + 50, y + 14, Metric.rounded(bar.ratio()));
        add("<text x='%d' y='%d' fill='#555'>%s</text>", RIGHT + 56, y + 14, escaped(bar.rival()));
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
