package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;

/** SQLite. */
final class SqliteProfile extends Profile {
    SqliteProfile() {
        super("SQLite", Syntax.SQLITE);
    }

    @Override
    boolean serves(String subprotocol) {
        return subprotocol.equals("sqlite");
    }

    @Override
    public boolean isInMemory(String url) {
        return url.endsWith(":sqlite:") || url.contains(":memory:") || url.matches(".*(mode=memory|vfs=memdb).*");
    }

    @Override
    public boolean isPrivate(String url) {
        return isInMemory(url) && !url.matches(".*(cache=shared|file:/.*vfs=memdb).*");
    }

    @Override
    boolean recognises(Connection raw) {
        return wraps(raw, "org.sqlite.SQLiteConnection", false);
    }

    @Override
    Dialect dialect(Connection raw) throws SQLException {
        return new SqliteDialect(raw);
    }
}
