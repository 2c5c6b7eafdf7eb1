package dev.millpond.jdbc.internal.driver;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.Field;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutor;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgResultSetMetaData;

/**
 * The few members of pgjdbc that the pool needs and its API does not reach. If a version of the driver lacks one, this
 * class fails to initialise when the first connection is surveyed, and the pool falls back to plain JDBC.
 */
final class PostgresInternals {
    private static final java.lang.reflect.Field STREAM = field("core.QueryExecutorBase", "pgStream");
    private static final java.lang.reflect.Field COPYING = field("core.v3.QueryExecutorImpl", "lockedFor");
    private static final java.lang.reflect.Field COLUMNS = field("jdbc.PgResultSetMetaData", "fields");
    private static final java.lang.reflect.Field ARRAY_TYPE = field("jdbc.PgArray", "oid");

    private PostgresInternals() {}

    static int typeOf(PgArray array) {
        return (Integer) Objects.requireNonNull(get(ARRAY_TYPE, array));
    }

    static PGStream stream(QueryExecutor executor) {
        return (PGStream) Objects.requireNonNull(get(STREAM, executor));
    }

    static boolean isCopying(QueryExecutor executor) {
        return get(COPYING, executor) != null;
    }

    static Field[] columns(PgResultSetMetaData metaData) {
        return (Field[]) Objects.requireNonNull(get(COLUMNS, metaData));
    }

    private static @Nullable Object get(java.lang.reflect.Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private static java.lang.reflect.Field field(String className, String name) {
        try {
            java.lang.reflect.Field field = type(className).getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private static Class<?> type(String name) throws ClassNotFoundException {
        return Class.forName("org.postgresql." + name, false, QueryExecutor.class.getClassLoader());
    }
}
