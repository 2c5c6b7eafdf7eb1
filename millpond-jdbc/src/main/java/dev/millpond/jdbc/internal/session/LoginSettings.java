package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.driver.Dialect.Correction;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/**
 * The JDBC settings that SQL has changed at login. The pool skips and undoes setters by the driver's record, so that has to
 * agree with the server.
 */
final class LoginSettings {
    private final List<Correction> corrections = new ArrayList<>();

    /** Call once, after the init SQL. */
    void ask(Dialect dialect, Options options) throws SQLException {
        boolean lacksAutoCommit = false;
        try {
            lacksAutoCommit = options.initSql() != null && dialect.lacksAutoCommit();
            corrections.addAll(dialect.corrections());
        } catch (SQLException e) {
            if (dialect.isFatal(e)) {
                throw e;
            }
            Database.LOG.log(Level.DEBUG, "The server would not say what the login has set.", e);
        }
        if (lacksAutoCommit && options.autoCommit()) {
            // Honouring either would do harm: writes would go uncommitted, or a rollback would undo nothing.
            throw new SQLException("connectionInitSql turns auto-commit off, but the pool's autoCommit is true."
                    + " Set autoCommit to false instead.");
        }
        if (lacksAutoCommit) {
            corrections.addFirst(() -> {
                // A driver that has missed the change may skip the second call if it comes alone.
                dialect.raw.setAutoCommit(false);
                dialect.raw.setAutoCommit(true);
            });
        }
        tellDriver();
    }

    /** Call again after each reset. */
    void tellDriver() throws SQLException {
        for (Correction correction : corrections) {
            correction.run();
        }
    }
}
