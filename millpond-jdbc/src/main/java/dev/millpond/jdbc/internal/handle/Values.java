package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.session.Session;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URL;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Wrapper;
import java.util.Calendar;
import java.util.Date;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Values on their way between the caller and the driver. */
final class Values {
    private static final Set<Class<?>> IMMUTABLE = Set.of(
            String.class,
            Boolean.class,
            Character.class,
            Byte.class,
            Short.class,
            Integer.class,
            Long.class,
            Float.class,
            Double.class,
            BigDecimal.class,
            BigInteger.class,
            UUID.class,
            URL.class);

    private Values() {}

    /** Wraps a result that could lead back to the physical connection, unless the caller asked for the driver's type. */
    static <V> @Nullable V wrap(
            @Nullable V value, Class<V> type, Link link, @Nullable Session from, @Nullable StatementLink<?> statement)
            throws SQLException {
        if (value == null || value instanceof String || value instanceof Number || from == null || !leadsBack(value)) {
            return value;
        }
        link.lock();
        try {
            Object wrapped = wrap(value, link, from, statement);
            return type.isInstance(wrapped) ? type.cast(wrapped) : value;
        } finally {
            link.release();
        }
    }

    private static boolean leadsBack(Object value) {
        return value instanceof Wrapper || value instanceof Array || value instanceof Blob || value instanceof Clob;
    }

    private static Object wrap(Object value, Link link, Session from, @Nullable StatementLink<?> statement)
            throws SQLException {
        boolean held = link.stillHolds(from);
        if (value instanceof ResultSet rows) {
            return statement == null ? new ResultSetHandle(link, from, rows, null) : statement.resultOf(rows, from);
        }
        if (value instanceof ResultSetMetaData columns) {
            return from.dialect.confine(columns, held, link::lend);
        }
        boolean guarded = from.dialect.lobs() == Dialect.Lobs.IN_TRANSACTION;
        if (value instanceof Blob || value instanceof Clob) {
            if (guarded) {
                return value instanceof Blob blob
                        ? new Lob.OfBlob(blob, link, from)
                        : new Lob.OfClob((Clob) value, link, from);
            }
            if (from.dialect.lobs() == Dialect.Lobs.ATTACHED) {
                Sharing.pin(link, PinReason.LOB);
            }
            return value;
        }
        if (held) {
            from.dialect.complete(value);
        }
        return guarded && value instanceof Array array ? new Value.OfArray(array, link, from) : value;
    }

    /** The driver's own object, for handing back to the driver. */
    @SuppressWarnings("unchecked") // A wrapper has the same JDBC interface as what it wraps.
    static <V extends @Nullable Object> V raw(V value) {
        return value instanceof Value.OfArray array ? (V) array.value : value;
    }

    /** A copy that the caller's later changes do not reach, where one can be made. */
    @SuppressWarnings({"unchecked", "JavaUtilDate"}) // A clone has the class of its original.
    static <V extends @Nullable Object> V copy(V value) {
        return (V)
                switch (value) {
                    case byte[] bytes -> bytes.clone();
                    case int[] numbers -> numbers.clone();
                    case long[] numbers -> numbers.clone();
                    case Object[] elements -> elements.clone();
                    case Date date -> date.clone();
                    case Calendar calendar -> calendar.clone();
                    case null, default -> raw(value);
                };
    }

    /** Whether a {@link #copy} can be bound a second time, on another session, and mean the same. */
    static boolean isRepeatable(@Nullable Object value) {
        return switch (value) {
            case null -> true;
            case Object[] elements -> {
                for (Object element : elements) {
                    if (element != null && !isImmutable(element)) {
                        yield false;
                    }
                }
                yield true;
            }
            default ->
                isImmutable(value)
                        || value instanceof byte[]
                        || value instanceof int[]
                        || value instanceof long[]
                        || value instanceof Date
                        || value instanceof Calendar
                        || value instanceof Enum<?>;
        };
    }

    private static boolean isImmutable(Object value) {
        return IMMUTABLE.contains(value.getClass())
                || value.getClass().getPackageName().equals("java.time");
    }
}
