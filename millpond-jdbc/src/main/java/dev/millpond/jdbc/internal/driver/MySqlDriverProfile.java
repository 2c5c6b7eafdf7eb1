package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.socket.Sockets;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;

/** MySQL Connector/J. */
final class MySqlDriverProfile extends MySqlProfile {
    MySqlDriverProfile() {
        super("MySQL Connector/J");
    }

    @Override
    boolean serves(String subprotocol) {
        return subprotocol.equals("mysql");
    }

    @Override
    String driverClass() {
        return "com.mysql.cj.jdbc.Driver";
    }

    @Override
    String socketFactory() {
        return Sockets.MYSQL_FACTORY;
    }

    @Override
    void addDefaults(String url, Properties properties) {
        // This driver lets a property override the URL.
        if (!url.contains("trackSessionState")) {
            properties.putIfAbsent("trackSessionState", "true");
        }
    }

    @Override
    boolean recognises(Connection raw) {
        return wraps(raw, "com.mysql.cj.jdbc.JdbcConnection", true);
    }

    @Override
    Dialect dialect(Connection raw) throws SQLException {
        return new MySqlDriverDialect(raw);
    }
}
