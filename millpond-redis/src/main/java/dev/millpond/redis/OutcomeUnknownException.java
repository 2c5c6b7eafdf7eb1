package dev.millpond.redis;

import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisConnectionException;

/**
 * A command was sent and its reply was lost, so it may or may not have run. Millpond never resends a write.
 *
 * {@snippet :
 * try {
 *     redis.incr("orders");
 * } catch (OutcomeUnknownException e) {
 *     // Read "orders" to find out. Repeating the INCR could count twice.
 * }
 * }
 */
public final class OutcomeUnknownException extends JedisConnectionException {
    private static final long serialVersionUID = 1;

    OutcomeUnknownException(String commands, String reason, @Nullable Throwable cause) {
        super("Outcome unknown: " + commands + " may have run and was not resent, because " + reason, cause);
    }
}
