package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.SessionLostException;
import dev.millpond.jdbc.internal.session.Session;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/** A statement's last execution, whose session has died since. Most drivers still give the results that had arrived. */
record Stranded(Statement statement, Session on) {
    <R extends @Nullable Object> R ask(Query<Statement, R> question) throws SQLException {
        try {
            return question.run(statement);
        } catch (SQLException e) {
            throw new SessionLostException(
                    "The connection was lost after this statement had run, and with it the results that were not yet"
                            + " fetched. The statement has taken effect unless its transaction was lost too.",
                    e);
        }
    }
}
