package dev.millpond.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.buffer.UnpooledHeapByteBuf;

/** Buffers that grow. */
final class Buffers {
    /** Netty doubles a buffer up to this size, and then adds this much at a time, copying everything at each step. */
    private static final int NETTYS_STEP = 4 << 20;

    private Buffers() {}

    /** One that Netty's allocators do not track, so that there is nothing to release. */
    static ByteBuf onHeap(int capacity) {
        return new UnpooledHeapByteBuf(UnpooledByteBufAllocator.DEFAULT, capacity, Integer.MAX_VALUE);
    }

    /** Grows a large buffer by half if {@code more} would not fit, so that filling it takes linear time. */
    static ByteBuf readyFor(ByteBuf buffer, int more) {
        return buffer.readableBytes() > NETTYS_STEP && buffer.writableBytes() < more
                ? buffer.ensureWritable(Math.max(more, buffer.readableBytes() / 2))
                : buffer;
    }
}
