package dev.millpond.jdbc.internal.lane;

import java.util.List;

/**
 * Reads that go to the server in one call.
 *
 * @param recurs whether its text is likely to be sent again, so that its statement is worth keeping
 */
record Batch(List<Read> reads, boolean recurs) {
    static Batch of(Read read) {
        return new Batch(List.of(read), true);
    }

    Read first() {
        return reads.getFirst();
    }

    int size() {
        return reads.size();
    }

    /** The statements joined. The line break ends any comment that one of them finishes with. */
    String sql() {
        if (size() == 1) {
            return first().query.sql;
        }
        var text = new StringBuilder();
        for (Read read : reads) {
            text.append(text.isEmpty() ? "" : "\n;").append(read.query.sql, 0, read.query.traits.end());
        }
        return text.toString();
    }
}
