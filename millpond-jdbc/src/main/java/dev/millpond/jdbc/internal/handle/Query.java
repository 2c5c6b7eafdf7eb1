package dev.millpond.jdbc.internal.handle;

import java.sql.SQLException;

/** A call on one of the driver's objects that gives a result. */
@FunctionalInterface
interface Query<T, R> {
    R run(T raw) throws SQLException;
}
