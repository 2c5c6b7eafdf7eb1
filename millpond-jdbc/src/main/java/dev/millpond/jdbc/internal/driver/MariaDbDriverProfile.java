package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.SQLException;

/** MariaDB Connector/J. */
final class MariaDbDriverProfile extends MySqlProfile {
    MariaDbDriverProfile() {
        super("MariaDB Connector/J");
    }

    @Override
    boolean serves(String subprotocol) {
        return subprotocol.equals("mariadb");
    }

    @Override
    String driverClass() {
        return "org.mariadb.jdbc.Driver";
    }

    @Override
    boolean recognises(Connection raw) {
        return wraps(raw, "org.mariadb.jdbc.Connection", true);
    }

    @Override
    Dialect dialect(Connection raw) throws SQLException {
        return new MariaDbDriverDialect(raw);
    }
}
