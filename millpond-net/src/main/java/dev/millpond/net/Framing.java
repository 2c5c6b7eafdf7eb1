package dev.millpond.net;

import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/**
 * How a byte stream is cut into messages, for a {@link Server} or a {@link Client}. Immutable. {@code sendFrame} is the
 * inverse of receiving, so a handler that passes its message to {@code sendFrame} echoes the bytes that arrived.
 *
 * {@snippet :
 * Framing lines = Framing.delimiter("\r\n");
 * Framing packets = Framing.lengthPrefix(4).maximumLength(64 * 1024);
 * }
 */
public final class Framing {
    private static final int DEFAULT_LIMIT = 2 << 20;
    private static final int LARGEST_LIMIT = 1 << 30;

    private final FrameFormat format;
    private final int maximumLength;

    private Framing(FrameFormat format, int maximumLength) {
        this.format = format;
        this.maximumLength = maximumLength;
    }

    /** The default: a message is whatever one read returns. */
    public static Framing none() {
        return new Framing(new FrameFormat.Unframed(), DEFAULT_LIMIT);
    }

    /** Each message ends with this text, in UTF-8. Messages are received without it. */
    public static Framing delimiter(String delimiter) {
        return delimiter(delimiter.getBytes(StandardCharsets.UTF_8));
    }

    /** Each message ends with these bytes. Messages are received without them. */
    public static Framing delimiter(byte[] delimiter) {
        Checks.between("The delimiter's length", delimiter.length, 1, 64);
        return new Framing(new FrameFormat.Delimited(delimiter.clone()), DEFAULT_LIMIT);
    }

    /** Like {@link #lengthPrefix(int, ByteOrder)}, big-endian. */
    public static Framing lengthPrefix(int size) {
        return lengthPrefix(size, ByteOrder.BIG_ENDIAN);
    }

    /** Each message follows its length, unsigned, in 1, 2, 3, 4 or 8 bytes. Messages are received without it. */
    public static Framing lengthPrefix(int size, ByteOrder order) {
        return lengthField(0, size, size, order, size);
    }

    /** Like {@link #lengthField(int, int, int, ByteOrder)}, big-endian. */
    public static Framing lengthField(int offset, int size, int bodyOffset) {
        return lengthField(offset, size, bodyOffset, ByteOrder.BIG_ENDIAN);
    }

    /**
     * For a header that holds more than a length. Messages are received with their header, and {@code sendFrame} takes
     * one with its header and fills in the length.
     *
     * @param offset where in the message the length is
     * @param size the length's size: 1, 2, 3, 4 or 8 bytes, unsigned
     * @param bodyOffset how many of the message's bytes the length leaves uncounted; 0 if it counts the header too
     */
    public static Framing lengthField(int offset, int size, int bodyOffset, ByteOrder order) {
        return lengthField(offset, size, bodyOffset, order, 0);
    }

    private static Framing lengthField(int offset, int size, int bodyOffset, ByteOrder order, int stripped) {
        if (size < 1 || (size > 4 && size != 8)) {
            throw new IllegalArgumentException("A length field has 1, 2, 3, 4 or 8 bytes, but its size is " + size);
        }
        Checks.between("offset", offset, 0, 65_535);
        Checks.between("bodyOffset", bodyOffset, 0, 65_535);
        Objects.requireNonNull(order, "order");
        return new Framing(new FrameFormat.Counted(offset, size, bodyOffset, order, stripped), DEFAULT_LIMIT);
    }

    /** This framing with another limit on a received message than 2 MiB. A longer one closes its connection. */
    public Framing maximumLength(int bytes) {
        Checks.between("maximumLength", bytes, format.shortestMessage(), LARGEST_LIMIT);
        return new Framing(format, bytes);
    }

    int limit() {
        return maximumLength;
    }

    FrameFormat.Decoder newDecoder() {
        return format.newDecoder(maximumLength);
    }

    byte[] encode(byte[] message) {
        return format.encode(message);
    }

    boolean isNone() {
        return format instanceof FrameFormat.Unframed;
    }
}
