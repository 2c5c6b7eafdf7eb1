package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.buffer.UnpooledHeapByteBuf;
import io.netty.handler.codec.DelimiterBasedFrameDecoder;
import io.netty.handler.codec.LengthFieldBasedFrameDecoder;
import io.netty.handler.codec.TooLongFrameException;
import java.net.ProtocolException;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The wire formats behind {@link Framing}. Netty's decoders are called directly and not through a pipeline, so that the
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

    /** A growing buffer that Netty's allocators do not track, so that there is nothing to release. */
    static ByteBuf newBuffer(int capacity) {
        return new UnpooledHeapByteBuf(UnpooledByteBufAllocator.DEFAULT, capacity, Integer.MAX_VALUE);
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

    final class Delimited implements FrameFormat {
        private final byte[] delimiter;
        private final ByteBuf wrapped;

        Delimited(byte[] delimiter) {
            this.delimiter = delimiter;
            wrapped = Unpooled.wrappedBuffer(delimiter);
        }

        @Override
        public Decoder newDecoder(int limit) {
            class Cutter extends DelimiterBasedFrameDecoder implements Decoder {
                Cutter() {
                    super(limit, true, true, wrapped);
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
            int size = delimiter.length;
            byte[] frame = Arrays.copyOf(message, message.length + size);
            System.arraycopy(delimiter, 0, frame, message.length, size);
            // Searching the frame also finds a match that starts in the message and ends in the delimiter.
            for (int i = 0; i < message.length; i++) {
                if (frame[i] == delimiter[0] && Arrays.equals(frame, i, i + size, delimiter, 0, size)) {
                    throw new IllegalArgumentException("The message has the delimiter at byte " + i
                            + ", so it would arrive as two; escape it, or frame by length");
                }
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
