package dev.millpond.jdbc.internal.driver;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.time.temporal.Temporal;
import java.util.Date;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A parameter's value, with the way in which the caller bound it. */
@FunctionalInterface
public interface Parameter<S> {
    void bind(S statement, int index) throws SQLException;

    /** Roughly how many bytes a value takes, in memory or on the wire. One of an unfamiliar type counts as 32 kB. */
    static long sizeOf(@Nullable Object value) {
        return switch (value) {
            case null -> 16;
            case String text -> 8L + text.length();
            case BigDecimal number -> 8L + number.precision() + Math.abs((long) number.scale());
            case BigInteger number -> 8L + number.bitLength() / 3;
            case Number number -> 16;
            case byte[] bytes -> 16L + bytes.length;
            case Object[] elements -> {
                long sum = 32;
                for (Object element : elements) {
                    sum += element instanceof Object[] ? 32 * 1024 : sizeOf(element);
                }
                yield sum;
            }
            default -> {
                if (value.getClass().isArray()) {
                    yield 32L + 16L * java.lang.reflect.Array.getLength(value);
                }
                boolean small = value instanceof Boolean
                        || value instanceof Character
                        || value instanceof UUID
                        || value instanceof Temporal
                        || value instanceof Date;
                yield small ? 40 : 32 * 1024;
            }
        };
    }
}
