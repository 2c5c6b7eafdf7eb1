package dev.millpond.jdbc.internal.handle;

import java.sql.SQLException;

/** A call on one of the driver's objects, kept so that it can be made later or again. */
@FunctionalInterface
interface Call<T> {
    void run(T raw) throws SQLException;
}
