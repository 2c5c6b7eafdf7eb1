package dev.millpond.redis;

import java.time.Instant;
import java.util.List;

/**
 * A time in which a subscription had no working connection. Redis keeps no published messages, so those sent in it are
 * lost. It is reported once the subscription is in force again, so state that you reload then misses nothing.
 *
 * {@snippet :
 * MillpondRedis.builder().onSubscriptionGap(gap -> cache.clear()).build();
 * }
 *
 * @param channels the channels, shard channels and patterns that were restored, decoded as UTF-8
 * @param from when the server was last heard on the old connection
 * @param to when the server confirmed the last of them on the new one
 * @param cause what ended the old connection
 */
public record SubscriptionGap(List<String> channels, Instant from, Instant to, Throwable cause) {
    /** Copies the list. */
    public SubscriptionGap {
        channels = List.copyOf(channels);
    }
}
