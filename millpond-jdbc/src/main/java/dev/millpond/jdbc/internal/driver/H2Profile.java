package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;

/** H2, embedded or over TCP. */
final class H2Profile extends Profile {
    H2Profile() {
        super("H2", Syntax.H2);
    }

    @Override
    boolean serves(String subprotocol) {
        return subprotocol.equals("h2");
    }

    @Override
    public boolean isInMemory(String url) {
        return url.matches("jdbc:([\\w-]+:)?h2:((tcp|ssl)://[^/]*/)?mem:.*");
    }

    @Override
    public boolean isPrivate(String url) {
        return url.matches("jdbc:([\\w-]+:)?h2:mem:(;.*)?");
    }

    @Override
    boolean recognises(Connection raw) {
        return wraps(raw, "org.h2.jdbc.JdbcConnection", false);
    }

    @Override
    Dialect dialect(Connection raw) throws SQLException {
        return new H2Dialect(raw);
    }
}
