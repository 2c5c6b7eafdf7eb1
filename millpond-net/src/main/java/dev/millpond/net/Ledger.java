package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.net.ProtocolException;
import org.jspecify.annotations.Nullable;

/**
 * Counts a client's requests against its replies, to tell whether another caller could be handed one of them. It
 * assumes one reply to each message, and where that visibly fails it stays in doubt until the caller settles it.
 */
final class Ledger {
    private final Framing framing;
    private long awaited;
    private boolean inDoubt;

    /** The bytes sent in the last exchange, which began with the first send after each message had had a reply. */
    private long exchanged;

    private Exchange exchange = Exchange.OPEN;

    /** Raw output that ended in the middle of a frame, and the decoder that has seen it. */
    private @Nullable ByteBuf partial;

    private FrameFormat.@Nullable Decoder decoder;

    /** How far replies have taken the last exchange. Settling shows nothing about what arrived, so it changes nothing. */
    private enum Exchange {
        OPEN,
        /** Each message has had something that may be its reply. */
        ENDED_IN_DOUBT,
        /** Replies show that all output has arrived. */
        ANSWERED
    }

    Ledger(Framing framing) {
        this.framing = framing;
    }

    synchronized void sentMessage(int length) {
        sent(length);
        awaited++;
    }

    /** Bytes sent as given may hold any number of messages, so they are cut as the server will cut them. */
    synchronized void sentBytes(byte[] bytes) {
        sent(bytes.length);
        if (framing.isNone()) {
            awaited = 1;
            inDoubt = true; // Nothing marks the end of an unframed reply.
            return;
        }
        ByteBuf sent = partial == null
                ? Unpooled.wrappedBuffer(bytes)
                : Buffers.readyFor(partial.discardSomeReadBytes(), bytes.length).writeBytes(bytes);
        decoder = decoder == null ? framing.newDecoder() : decoder;
        try {
            while (sent.isReadable() && decoder.next(sent) != null) {
                awaited++;
            }
            if (!sent.isReadable()) {
                partial = null;
            } else if (partial == null) {
                partial = Buffers.onHeap(sent.readableBytes()).writeBytes(sent);
            }
        } catch (ProtocolException notThisFraming) {
            partial = null;
            decoder = null;
            inDoubt = true;
        }
    }

    private void sent(int length) {
        exchanged = (exchange == Exchange.OPEN ? exchanged : 0) + length;
        exchange = Exchange.OPEN;
    }

    synchronized void received() {
        if (awaited == 0) {
            inDoubt = true;
        } else if (--awaited == 0 && partial == null) {
            exchange = inDoubt ? Exchange.ENDED_IN_DOUBT : Exchange.ANSWERED;
        }
    }

    synchronized void settle() {
        awaited = 0;
        inDoubt = false;
        partial = null;
        decoder = null;
    }

    synchronized long awaited() {
        return awaited;
    }

    synchronized long bytesOfLastExchange() {
        return exchanged;
    }

    synchronized boolean isAnswered() {
        return exchange == Exchange.ANSWERED;
    }

    synchronized boolean isSettled() {
        return awaited == 0 && !inDoubt && partial == null;
    }
}
