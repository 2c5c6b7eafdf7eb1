package dev.millpond.jdbc.internal.driver;

import java.lang.reflect.Constructor;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.Field;
import org.postgresql.core.PGStream;
import org.postgresql.core.ParameterList;
import org.postgresql.core.Query;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.ResultHandler;
import org.postgresql.core.Tuple;
import org.postgresql.core.VisibleBufferedInputStream;
import org.postgresql.jdbc.AbstractBlobClob;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgResultSet;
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
    private static final java.lang.reflect.Field LOB = field("jdbc.AbstractBlobClob", "oid");
    private static final java.lang.reflect.Field INPUT = field("core.PGStream", "pgInput");
    private static final java.lang.reflect.Field RESULT_COLUMNS = field("jdbc.PgResultSet", "fields");
    private static final java.lang.reflect.Field RESULT_ROWS = field("jdbc.PgResultSet", "rows");
    private static final java.lang.reflect.Field PARAMETERS = field("jdbc.PgPreparedStatement", "preparedParameters");
    private static final Composite QUERIES = composite("core.v3.CompositeQuery", "core.v3.SimpleQuery");
    private static final Composite PARAMETER_LISTS =
            composite("core.v3.CompositeParameterList", "core.v3.SimpleParameterList");

    // A column's length is an int in some versions and a short in others.
    private static final java.lang.reflect.Field COLUMN_LENGTH = field("core.Field", "length");
    private static final Constructor<Field> COLUMN = column();

    /** A class of the driver's that joins the parts of several statements. */
    private record Composite(Constructor<?> constructor, Class<?> part) {
        Object of(List<?> parts, int[] offsets) {
            try {
                Object array = parts.toArray((Object[]) java.lang.reflect.Array.newInstance(part, parts.size()));
                return constructor.newInstance(array, offsets);
            } catch (ReflectiveOperationException e) {
                throw errorOfConstructor(e);
            }
        }
    }

    private PostgresInternals() {}

    /** Sends the queries with one Sync, as the driver does those of a text with several. */
    static void executeTogether(
            QueryExecutor executor,
            List<Query> queries,
            List<ParameterList> parameters,
            ResultHandler handler,
            int flags)
            throws SQLException {
        var offsets = new int[queries.size()];
        for (int i = 1; i < offsets.length; i++) {
            offsets[i] = offsets[i - 1] + parameters.get(i - 1).getParameterCount();
        }
        executor.execute(
                (Query) QUERIES.of(queries, offsets),
                (ParameterList) PARAMETER_LISTS.of(parameters, offsets),
                handler,
                0,
                0,
                flags);
    }

    static Field copy(Field column) {
        try {
            Field copy = COLUMN.newInstance(
                    column.getColumnLabel(),
                    column.getOID(),
                    COLUMN_LENGTH.get(column),
                    column.getMod(),
                    column.getTableOid(),
                    column.getPositionInTable());
            copy.setFormat(column.getFormat());
            return copy;
        } catch (ReflectiveOperationException e) {
            throw errorOfConstructor(e);
        }
    }

    static ParameterList parameters(PreparedStatement statement) {
        return (ParameterList) Objects.requireNonNull(get(PARAMETERS, statement));
    }

    static Field[] columns(PgResultSet rows) {
        return (Field[]) Objects.requireNonNull(get(RESULT_COLUMNS, rows));
    }

    @SuppressWarnings("unchecked") // The field's declared type.
    static List<Tuple> rows(PgResultSet rows) {
        return Objects.requireNonNullElse((List<Tuple>) get(RESULT_ROWS, rows), List.of());
    }

    static VisibleBufferedInputStream input(PGStream stream) {
        return (VisibleBufferedInputStream) Objects.requireNonNull(get(INPUT, stream));
    }

    static void setInput(PGStream stream, VisibleBufferedInputStream input) {
        try {
            INPUT.set(stream, input);
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    static int typeOf(PgArray array) {
        return (Integer) Objects.requireNonNull(get(ARRAY_TYPE, array));
    }

    static long oidOf(AbstractBlobClob lob) {
        return (Long) Objects.requireNonNull(get(LOB, lob));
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

    /** A full heap or stack says nothing about the driver's version. */
    private static Error errorOfConstructor(ReflectiveOperationException failure) {
        return failure.getCause() instanceof Error error ? error : new LinkageError(failure.toString(), failure);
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

    private static Constructor<Field> column() {
        try {
            return Field.class.getConstructor(
                    String.class, int.class, COLUMN_LENGTH.getType(), int.class, int.class, int.class);
        } catch (NoSuchMethodException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private static Composite composite(String className, String partName) {
        try {
            Class<?> part = type(partName);
            Constructor<?> constructor = type(className).getDeclaredConstructor(part.arrayType(), int[].class);
            constructor.setAccessible(true);
            return new Composite(constructor, part);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private static Class<?> type(String name) throws ClassNotFoundException {
        return Class.forName("org.postgresql." + name, false, QueryExecutor.class.getClassLoader());
    }
}
