package dev.millpond.redis;

import org.jspecify.annotations.Nullable;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** A command has had no effect, so repeating it is safe. */
public final class CommandNotRunException extends JedisConnectionException {
    private static final long serialVersionUID = 1;

    /** Whether the server was out of reach, so that another one, or a later try, may do better. */
    final boolean unreachable;

    CommandNotRunException(String reason, @Nullable Throwable cause) {
        this(reason, cause, false);
    }

    private CommandNotRunException(String reason, @Nullable Throwable cause, boolean unreachable) {
        super("The command did not run: " + reason, cause);
        this.unreachable = unreachable;
    }

    static CommandNotRunException unreachable(String reason, @Nullable Throwable cause) {
        return new CommandNotRunException(reason, cause, true);
    }

    static CommandNotRunException interrupted() {
        return new CommandNotRunException(Interrupts.REASON, Interrupts.cause());
    }
}
