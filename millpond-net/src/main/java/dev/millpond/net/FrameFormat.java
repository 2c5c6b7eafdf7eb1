package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.handler.codec.TooLongFrameException;
import java.net.ProtocolException;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The wire formats behind {@link Framing}. Decoders are called directly and not through a Netty pipeline, so that the
 * server and the blocking client share them.
 */
sealed interface FrameFormat {
    /** Cuts one stream into messages. Not to be used again after it has thrown. */
    interface Decoder {
        /** Consumes the next message, or returns null if it has not all arrived. */
        byte @Nullable [] next(ByteBuf in) throws ProtocolException;
    }

    Decoder newDecoder(int limit);

    byte[] encode(byte[] message);

    /** The least that a length limit may be. */
    default int shortestMessage() {
        return 1;
    }

    private static byte[] take(ByteBuf in, int length) {
        byte[] bytes = new byte[length];
        in.readBytes(bytes);
        return bytes;
    }

    private static byte @Nullable [] unwrap(@Nullable Object decoded) {
        if (!(decoded instanceof ByteBuf frame)) {
            return null;
        }
        try {
            return take(frame, frame.readableBytes());
        } finally {
            frame.release();
        }
    }

    static ProtocolException tooLong(int limit) {
        return new ProtocolException("A message is longer than the limit of " + limit
                + " bytes; if such messages are expected, raise Framing.maximumLength");
    }

    private static ProtocolException refusal(Exception cause, int limit) {
        ProtocolException refusal = cause instanceof TooLongFrameException
                ? tooLong(limit)
                : new ProtocolException("A frame is malformed: " + cause.getMessage());
        refusal.initCause(cause);
        return refusal;
    }

    record Unframed() implements FrameFormat {
        @Override
        public Decoder newDecoder(int limit) {
            return in -> in.isReadable() ? take(in, Math.min(limit, in.readableBytes())) : null;
        }

        @Override
        public byte[] encode(byte[] message) {
            return message;
        }
    }

    /**
     * Built on Netty's search for one byte, which tests eight at a time. Its {@code DelimiterBasedFrameDecoder} looks
     * for a longer delimiter byte by byte, and made a server of long lines twenty times slower.
     */
    final class Delimited implements FrameFormat {
        private final byte[] delimiter;

        Delimited(byte[] delimiter) {
            this.delimiter = delimiter;
        }

        @Override
        public Decoder newDecoder(int limit) {
            return new Decoder() {
                // How many of the unconsumed bytes are known not to start a delimiter.
                private int scanned;

                @Override
                public byte @Nullable [] next(ByteBuf in) throws ProtocolException {
                    int start = in.readerIndex();
                    int candidates = Math.min(in.readableBytes() - delimiter.length, limit) + 1;
                    int at = find(in, start + scanned, start + candidates);
                    if (at < 0) {
                        if (candidates > limit) {
                            throw tooLong(limit);
                        }
                        scanned = Math.max(0, candidates);
                        return null;
                    }
                    scanned = 0;
                    byte[] message = take(in, at - start);
                    in.skipBytes(delimiter.length);
                    return message;
                }
            };
        }

        /** The first index in the range at which the delimiter starts, or -1. All of it must fit behind the range. */
        private int find(ByteBuf in, int from, int to) {
            for (int at = from; at < to && (at = in.indexOf(at, to, delimiter[0])) >= 0; at++) {
                int matched = 1;
                while (matched < delimiter.length && in.getByte(at + matched) == delimiter[matched]) {
                    matched++;
                }
                if (matched == delimiter.length) {
                    return at;
                }
            }
            return -1;
        }

        @Override
        public byte[] encode(byte[] message) {
            int size = delimiter.length;
            byte[] frame = Arrays.copyOf(message, message.length + size);
            System.arraycopy(delimiter, 0, frame, message.length, size);
            // Searching the frame also finds a match that starts in the message and ends in the delimiter.
            int at = find(Unpooled.wrappedBuffer(frame), 0, message.length);
            if (at >= 0) {
                throw new IllegalArgumentException("The message has the delimiter at byte " + at
                        + ", so it would arrive as two; escape it, or frame by length");
            }
            return frame;
        }
    }

    /** A frame is {@code bodyOffset} plus the number at {@code offset} long; the first {@code stripped} are hidden. */
    record Counted(int offset, int size, int bodyOffset, ByteOrder order, int stripped) implements FrameFormat {
        @Override
        public int shortestMessage() {
            return Math.max(1, offset + size - stripped);
        }

        @Override
        public Decoder newDecoder(int limit) {
            class Cutter extends LengthFieldBasedFrameDecoder implements Decoder {
                Cutter() {
                    super(order, limit + stripped, offset, size, bodyOffset - offset - size, stripped, true);
                }

                @Override
                public byte @Nullable [] next(ByteBuf in) throws ProtocolException {
                    try {
                        return unwrap(decode(null, in));
                    } catch (Exception e) {
                        throw refusal(e, limit);
                    }
                }
            }
            return new Cutter();
        }

        @Override
        public byte[] encode(byte[] message) {
            int header = Math.max(offset + size, bodyOffset) - stripped;
            if (message.length < header) {
                throw new IllegalArgumentException(
                        "The message has " + message.length + " bytes, but must start with a header of " + header);
            }
            long length = (long) message.length + stripped - bodyOffset;
            if (size < 4 && length >= 1L << (8 * size)) {
                throw new IllegalArgumentException(
                        "A length of " + length + " does not fit a field of " + size + " bytes; use a larger field");
            }
            byte[] frame = new byte[stripped + message.length];
            System.arraycopy(message, 0, frame, stripped, message.length);
            for (int i = 0; i < size; i++) {
                frame[offset + (order.equals(ByteOrder.LITTLE_ENDIAN) ? i : size - 1 - i)] =
                        (byte) (length >>> (8 * i));
            }
            return frame;
        }
    }
}
