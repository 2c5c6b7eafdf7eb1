package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.driver.Position;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.UUID;
import java.util.regex.Pattern;

/**
 * A position as users pass it on: a hash of the primary's identity, and the count of its commits. It is as short for a
 * hundred GTID sources as for one, and shows nothing of the server.
 */
public record PositionText(long server, long count) {
    /** For a position that is not known. No look is taken to hold it, so it stands for whatever is committed by then. */
    public static final PositionText LATEST = new PositionText(0, Long.MAX_VALUE);

    private static final Pattern FORM = Pattern.compile("[0-9a-f]{16}-[0-7][0-9a-f]{15}");

    static PositionText of(String server, Position position) {
        return new PositionText(hash(server), position.count());
    }

    /** The error does not repeat the text, which comes from outside. */
    public static PositionText parse(String text) {
        if (!FORM.matcher(text).matches()) {
            throw new IllegalArgumentException("This is not a text that position() has given.");
        }
        return new PositionText(
                HexFormat.fromHexDigitsToLong(text, 0, 16), HexFormat.fromHexDigitsToLong(text, 17, 33));
    }

    boolean isWithin(String identity, Position position) {
        return count <= position.count() && server == hash(identity);
    }

    private static long hash(String identity) {
        return UUID.nameUUIDFromBytes(identity.getBytes(StandardCharsets.UTF_8)).getLeastSignificantBits();
    }

    @Override
    public String toString() {
        return HexFormat.of().toHexDigits(server) + "-" + HexFormat.of().toHexDigits(count);
    }
}
