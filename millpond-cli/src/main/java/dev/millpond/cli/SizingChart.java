package dev.millpond.cli;

import java.io.StringWriter;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;
import javax.xml.stream.XMLOutputFactory;
import javax.xml.stream.XMLStreamException;
import javax.xml.stream.XMLStreamWriter;

/** A sweep as SVG: the rate above and the p99 latency below, over the same pool sizes, with the knee marked. */
final class SizingChart {
    private static final int WIDTH = 760;
    private static final int HEIGHT = 560;
    private static final int LEFT = 80;
    private static final int RIGHT = 730;
    private static final int PANEL = 170;
    private static final int TITLE_LENGTH = 80;
    private static final String GREY = "#555";

    private final Sizing sizing;
    private final XMLStreamWriter svg;
    private final DecimalFormat numbers = new DecimalFormat("#,##0.###", DecimalFormatSymbols.getInstance(Locale.ROOT));

    private SizingChart(Sizing sizing, XMLStreamWriter svg) {
        this.sizing = sizing;
        this.svg = svg;
    }

    static String of(Sizing sizing) throws XMLStreamException {
        var text = new StringWriter();
        new SizingChart(sizing, XMLOutputFactory.newDefaultFactory().createXMLStreamWriter(text)).draw();
        return text + "\n";
    }

    private void draw() throws XMLStreamException {
        open("svg", "xmlns", "http://www.w3.org/2000/svg", "viewBox", "0 0 " + WIDTH + " " + HEIGHT);
        open("g", "font-family", "sans-serif", "font-size", 12);
        shape("rect", "width", WIDTH, "height", HEIGHT, "fill", "white");
        text(20, 28, title(), "font-size", 15, "font-weight", "bold");
        text(20, 48, summary(), "fill", GREY);
        panel(95, "Queries per second", Sample::queriesPerSecond, "#2b7bba");
        panel(335, "p99 latency in ms, with the wait for a connection", Sample::p99Millis, "#d9731a");
        text((LEFT + RIGHT) / 2, HEIGHT - 14, "Pool size", "text-anchor", "middle");
        svg.writeEndDocument();
        svg.flush();
    }

    /** XML cannot hold control characters, even escaped. */
    private String title() {
        String line = sizing.query().replaceAll("[\\s\\p{Cntrl}]+", " ");
        return line.codePointCount(0, line.length()) <= TITLE_LENGTH
                ? line
                : line.substring(0, line.offsetByCodePoints(0, TITLE_LENGTH)) + "...";
    }

    private String summary() {
        return sizing.server() + ", " + numbers.format(sizing.coroutines()) + " coroutines. Recommended size "
                + sizing.recommendedSize() + "; rule of thumb " + sizing.ruleOfThumb() + ".";
    }

    private void panel(int top, String label, ToDoubleFunction<Sample> figure, String colour)
            throws XMLStreamException {
        int bottom = top + PANEL;
        double step = roundStep(sizing.most(figure) / 4);
        int lines = (int) Math.ceil(sizing.most(figure) / step);
        text(LEFT, top - 12, label, "fill", colour, "font-weight", "bold");
        for (int line = 0; line <= lines; line++) {
            int y = bottom - PANEL * line / lines;
            shape("line", "x1", LEFT, "x2", RIGHT, "y1", y, "y2", y, "stroke", line == 0 ? GREY : "#ddd");
            text(LEFT - 8, y + 4, numbers.format(line * step), "text-anchor", "end", "fill", GREY);
        }
        List<Sample> samples = sizing.samples();
        var points = new StringBuilder();
        for (int i = 0; i < samples.size(); i++) {
            Sample sample = samples.get(i);
            int x = LEFT + (RIGHT - LEFT) * (2 * i + 1) / (2 * samples.size());
            long y = bottom - Math.round(PANEL * figure.applyAsDouble(sample) / (lines * step));
            if (sample.poolSize() == sizing.recommendedSize()) {
                shape("line", "x1", x, "x2", x, "y1", top, "y2", bottom, "stroke", GREY, "stroke-dasharray", "4 3");
                text(x + 5, bottom - 6, "knee", "fill", GREY);
            }
            shape("circle", "cx", x, "cy", y, "r", 3.5, "fill", colour);
            text(x, bottom + 18, Integer.toString(sample.poolSize()), "text-anchor", "middle", "fill", GREY);
            points.append(x).append(',').append(y).append(' ');
        }
        shape("polyline", "points", points, "fill", "none", "stroke", colour, "stroke-width", 2);
    }

    /** The least of 1, 2, 5, 10, 20 and so on, at any scale, that is no less than {@code rough}. */
    private static double roundStep(double rough) {
        double power = Math.pow(10, Math.floor(Math.log10(rough)));
        double digit = rough / power;
        return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    }

    private void text(int x, int y, String content, Object... attributes) throws XMLStreamException {
        open("text", attributes);
        svg.writeAttribute("x", Integer.toString(x));
        svg.writeAttribute("y", Integer.toString(y));
        svg.writeCharacters(content);
        svg.writeEndElement();
    }

    private void shape(String name, Object... attributes) throws XMLStreamException {
        open(name, attributes);
        svg.writeEndElement();
    }

    private void open(String name, Object... attributes) throws XMLStreamException {
        svg.writeStartElement(name);
        for (int i = 0; i < attributes.length; i += 2) {
            svg.writeAttribute(attributes[i].toString(), attributes[i + 1].toString());
        }
    }
}
