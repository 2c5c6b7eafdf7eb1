package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.ByteArrayInputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.PushConsumerChain;
import redis.clients.jedis.PushConsumerChainImpl;
import redis.clients.jedis.PushMessage;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.util.KeyValue;
import redis.clients.jedis.util.RedisInputStream;

/**
 * Reads whole replies, in the shapes that Jedis's builders expect. Jedis parses the scalars. Aggregates are walked
 * here, because Jedis abandons a map at an error inside it, and the rest would then pass for the next caller's reply.
 */
final class ReplyReader extends RedisInputStream {
    private static final int BUFFER_SIZE = 16 * 1024;
    private static final PushConsumerChain PUBSUB_ONLY =
            PushConsumerChainImpl.of(PushConsumerChainImpl.PUBSUB_CONSUMER);
    /** Jedis's builders know an empty map by this instance. */
    private static final Object EMPTY_MAP =
            Protocol.read(new RedisInputStream(new ByteArrayInputStream("%0\r\n".getBytes(US_ASCII))), PUBSUB_ONLY);

    ReplyReader(InputStream in) {
        super(new Counter(in), BUFFER_SIZE);
    }

    /** How many bytes have been parsed. */
    long position() {
        return ((Counter) in).total - Math.max(0, limit - count);
    }

    /** The next reply or pub/sub message. An error reply is returned; after anything thrown, the stream is useless. */
    @Nullable
    Object next() {
        while (awaitByte() == Protocol.GREATER_THAN_BYTE) {
            count++;
            var push = PUBSUB_ONLY.process(new PushMessage(list()));
            if (push != null) {
                return push.getContent();
            }
        }
        return value();
    }

    /** Waits for the next byte and leaves it unread, so the stream survives a timeout here. */
    byte awaitByte() {
        byte next = readByte();
        count--;
        return next;
    }

    boolean hasBuffered() {
        return count < limit;
    }

    /** Reads the bulk of a large value straight into its array. */
    @Override
    public int read(byte[] target, int offset, int length) {
        if (hasBuffered() || length < BUFFER_SIZE) {
            return super.read(target, offset, length);
        }
        try {
            return in.read(target, offset, length);
        } catch (IOException e) {
            throw new JedisConnectionException(e);
        }
    }

    private @Nullable Object value() {
        switch (awaitByte()) {
            case Protocol.ASTERISK_BYTE, Protocol.TILDE_BYTE -> {
                count++;
                return list();
            }
            case Protocol.PERCENT_BYTE -> {
                count++;
                return map();
            }
            default -> {
                try {
                    return Protocol.read(this, PUBSUB_ONLY);
                } catch (JedisDataException error) {
                    return error;
                }
            }
        }
    }

    private @Nullable List<@Nullable Object> list() {
        int size = readIntCrLf();
        if (size == -1) {
            return null;
        }
        List<@Nullable Object> elements = new ArrayList<>(size);
        for (int i = 0; i < size; i++) {
            elements.add(value());
        }
        return elements;
    }

    private Object map() {
        int size = readIntCrLf();
        List<Object> entries = new ArrayList<>(size);
        for (int i = 0; i < size; i++) {
            entries.add(new KeyValue<@Nullable Object, @Nullable Object>(value(), value()));
        }
        return size == 0 ? EMPTY_MAP : entries;
    }

    /** Jedis reads only into arrays. */
    private static final class Counter extends FilterInputStream {
        long total;

        Counter(InputStream in) {
            super(in);
        }

        @Override
        public int read(byte[] target, int offset, int length) throws IOException {
            int read = in.read(target, offset, length);
            total += Math.max(0, read);
            return read;
        }
    }
}
