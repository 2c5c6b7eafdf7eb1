package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;

/**
 * Sizes one connection's reads. Netty's stop growing at 64 KiB, so a longer message is put together by copying, again
 * each time that its buffer doubles. After such a message, the next read has room for another. Large reads for everyone
 * would instead let a flood of tiny messages overshoot the {@link Inbox}'s limit.
 */
final class ReadSize extends AdaptiveRecvByteBufAllocator {
    private static final int LONG_MESSAGE = 32 << 10;
    private static final int LARGEST = 512 << 10;
    private static final int SLACK = 4 << 10;

    /** What Netty gives a socket's own allocator. */
    private static final int READS_PER_ROUND = 16;

    private int least;

    ReadSize() {
        maxMessagesPerRead(READS_PER_ROUND);
    }

    void follow(int messageLength) {
        least = messageLength < LONG_MESSAGE ? 0 : Math.min(messageLength + SLACK, LARGEST);
    }

    @Override
    @SuppressWarnings("deprecation") // Netty deprecates the type that its own interface returns.
    public Handle newHandle() {
        return new DelegatingHandle(super.newHandle()) {
            @Override
            public ByteBuf allocate(ByteBufAllocator allocator) {
                return allocator.ioBuffer(Math.max(guess(), least));
            }
        };
    }
}
