package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;

/** SQLite. State is never deferred: with auto-commit off the driver keeps a transaction open, which may hold a lock. */
final class SqliteDialect extends Dialect {
    private static final int IO_ERROR = 10;
    private static final int CORRUPT = 11;

    SqliteDialect(Connection raw) {
        super(raw, Syntax.SQLITE);
    }

    @Override
    public String embeddedUrl() throws SQLException {
        return raw.getMetaData().getURL();
    }

    @Override
    public boolean settingsJoinTransaction() {
        return false;
    }

    /** The driver relies on an open transaction, which the release of an outermost savepoint ends. */
    @Override
    public void rollback() throws SQLException {
        try {
            super.rollback();
        } catch (SQLException e) {
            throwUnlessNoneIsOpen(e);
            execute("BEGIN");
        }
    }

    @Override
    public void rollbackSql() throws SQLException {
        try {
            super.rollbackSql();
        } catch (SQLException e) {
            throwUnlessNoneIsOpen(e);
        }
    }

    /** The driver cannot say beforehand whether the caller ended the transaction. */
    private static void throwUnlessNoneIsOpen(SQLException failure) throws SQLException {
        if (!String.valueOf(failure.getMessage()).contains("no transaction is active")) {
            throw failure;
        }
    }

    @Override
    public Lobs lobs() {
        return Lobs.DETACHED;
    }

    @Override
    public boolean isFatal(SQLException failure) {
        return failure.getErrorCode() == IO_ERROR || failure.getErrorCode() == CORRUPT;
    }
}
