package dev.millpond.jdbc.internal.driver;

import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;

/**
 * A read as data, which any connection can run.
 *
 * @param end the length of the text without its final semicolon
 * @param prepared false for a plain {@code Statement}'s text, which a driver never prepares on the server
 * @param size roughly how many bytes it takes to send
 * @param hasFloats whether a parameter is a floating-point number
 */
public record Request(
        String sql,
        int end,
        boolean prepared,
        List<? extends Parameter<PreparedStatement>> parameters,
        long size,
        boolean hasFloats) {
    /** Binds the parameters after so many others, and returns how many are bound in all. */
    public int bind(PreparedStatement statement, int before) throws SQLException {
        int index = before;
        for (Parameter<PreparedStatement> parameter : parameters) {
            parameter.bind(statement, ++index);
        }
        return index;
    }
}
