package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.SQLException;

/** Lends a connection that the caller may use at this moment, for a question that a result has to ask the server. */
@FunctionalInterface
public interface Lender {
    void lend(Question question) throws SQLException;

    @FunctionalInterface
    interface Question {
        void ask(Connection raw) throws SQLException;
    }
}
