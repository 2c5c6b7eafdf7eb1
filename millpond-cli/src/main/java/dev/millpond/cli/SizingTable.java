package dev.millpond.cli;

/** A sweep on the terminal: a row with bars for each size, then the advice. */
final class SizingTable {
    private static final int BAR = 22;

    private final Terminal terminal;
    private final Sizing sizing;

    SizingTable(Terminal terminal, Sizing sizing) {
        this.terminal = terminal;
        this.sizing = sizing;
    }

    /** The cores and disks are those that gave the rule of thumb. */
    void print(int cores, int disks) {
        draw();
        advise(cores, disks);
    }

    private void draw() {
        terminal.line("%s on %s, from %,d coroutines", sizing.query(), sizing.server(), sizing.coroutines());
        terminal.line("");
        terminal.line(
                "%5s  %11s  %" + BAR + "s  %11s  %" + BAR + "s  %11s", "size", "rate", "", "p99", "", "p99 query");
        double bestRate = sizing.most(Sample::queriesPerSecond);
        double worstP99 = sizing.most(Sample::p99Millis);
        for (Sample sample : sizing.samples()) {
            terminal.line(
                    "%5d  %,9.0f/s  %s  %,8.2f ms  %s  %,8.2f ms  %s",
                    sample.poolSize(),
                    sample.queriesPerSecond(),
                    bar(sample.queriesPerSecond() / bestRate),
                    sample.p99Millis(),
                    bar(sample.p99Millis() / worstP99),
                    sample.p99QueryMillis(),
                    sample.poolSize() == sizing.recommendedSize() ? "<- knee" : "");
        }
        terminal.line("");
    }

    private static String bar(double fraction) {
        int length = (int) Math.ceil(BAR * fraction);
        return "#".repeat(length) + " ".repeat(BAR - length);
    }

    private void advise(int cores, int disks) {
        terminal.line("Recommended:    %d, the smallest pool within 10%% of the best rate", sizing.recommendedSize());
        terminal.line("Rule of thumb:  %d = cores (%d) x 2 + disks (%d)", sizing.ruleOfThumb(), cores, disks);
        Capacity limit = sizing.serverLimit();
        terminal.line("Server's limit: %s", limit == null ? "none" : limit.describe());
        if (sizing.samples().stream().anyMatch(Sample::cutShort)) {
            terminal.line(Sample.CUT_SHORT);
        }
        int largest = sizing.samples().getLast().poolSize();
        if (sizing.stoppedByServerLimit()) {
            terminal.line("The sweep stopped at %d, to leave the server connections for others.", largest);
        } else if (sizing.recommendedSize() == largest) {
            terminal.line("The rate was still rising at %d. Raise --max or --coroutines to look further.", largest);
        }
    }
}
