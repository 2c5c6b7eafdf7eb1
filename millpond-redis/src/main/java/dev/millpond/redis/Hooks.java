package dev.millpond.redis;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandObject;

/** Jedis runs a command's pre-process hooks on its connection, and has no public way to tell whether it has any. */
final class Hooks {
    private static final @Nullable VarHandle HOOKS = field();

    private Hooks() {}

    /** True for every command on a version of Jedis that keeps them elsewhere, which is slow but right. */
    static boolean anyOn(CommandObject<?> command) {
        return HOOKS == null || !((List<?>) HOOKS.get(command)).isEmpty();
    }

    private static @Nullable VarHandle field() {
        try {
            return MethodHandles.privateLookupIn(CommandObject.class, MethodHandles.lookup())
                    .findVarHandle(CommandObject.class, "preProcessHooks", List.class);
        } catch (ReflectiveOperationException e) {
            return null;
        }
    }
}
