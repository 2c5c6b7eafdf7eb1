package dev.millpond.jdbc.session;

import dev.millpond.jdbc.Credentials;
import dev.millpond.jdbc.socket.Sockets;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.Properties;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Where raw connections come from: a driver and its URL, or the user's own {@code DataSource}. */
public final class Login {
    private final @Nullable DataSource source;
    private final @Nullable Driver driver;
    private final String url;
    private final Properties properties;
    private final @Nullable String unixSocket;
    private final Supplier<Credentials> credentials;

    private Login(
            @Nullable DataSource source,
            @Nullable Driver driver,
            String url,
            Properties properties,
            @Nullable String unixSocket,
            Supplier<Credentials> credentials) {
        this.source = source;
        this.driver = driver;
        this.url = url;
        this.properties = properties;
        this.unixSocket = unixSocket;
        this.credentials = credentials;
    }

    public static Login through(DataSource source, Properties applied, Supplier<Credentials> credentials) {
        return new Login(source, null, urlOf(source), applied, null, credentials);
    }

    /** Most data sources tell their URL, which may hold a password or name a database in memory. */
    private static String urlOf(DataSource source) {
        for (String getter : List.of("getUrl", "getURL")) {
            try {
                if (source.getClass().getMethod(getter).invoke(source) instanceof String url) {
                    return url;
                }
            } catch (ReflectiveOperationException | LinkageError _) {
                // It has no such getter.
            }
        }
        return "";
    }

    /** Finds the driver if none is given. */
    public static Login through(
            @Nullable Driver given,
            String url,
            Properties properties,
            @Nullable String unixSocket,
            Supplier<Credentials> credentials)
            throws SQLException {
        Supplier<String> shownUrl = () -> new Secrets(url, properties, null).hide(url);
        Driver driver;
        try {
            driver = given == null ? DriverManager.getDriver(url) : given;
        } catch (SQLException e) {
            throw new SQLException(
                    "No JDBC driver accepts the URL " + shownUrl.get()
                            + ". Check its spelling, and that the driver is on the class path.",
                    "08001");
        }
        if (!driver.acceptsURL(url)) {
            throw new SQLException(driver.getClass().getName() + " does not accept the URL " + shownUrl.get(), "08001");
        }
        var all = new Properties();
        properties.forEach((key, value) -> all.put(key.toString(), value.toString()));
        switch (driver.getClass().getName()) {
            case "org.mariadb.jdbc.Driver" -> all.putIfAbsent("useResetConnection", "true");
            case "com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver" -> {
                // This driver lets a property override the URL.
                if (!url.contains("trackSessionState")) {
                    all.putIfAbsent("trackSessionState", "true");
                }
            }
            default -> {}
        }
        if (!Sockets.install(driver, url, all, unixSocket) && unixSocket != null) {
            throw new IllegalArgumentException("unixSocket needs the PostgreSQL, MariaDB or MySQL driver, and no other"
                    + " socket factory or proxy, but the URL is " + shownUrl.get());
        }
        return new Login(null, driver, url, all, unixSocket, credentials);
    }

    /** The same login with more driver properties, or null for a {@code DataSource}, which takes none. */
    public @Nullable Login with(Properties more) {
        if (driver == null) {
            return null;
        }
        Properties all = Setting.copy(properties);
        all.putAll(more);
        return new Login(null, driver, url, all, unixSocket, credentials);
    }

    /** The driver's class name, or empty for a {@code DataSource}. */
    public String driverName() {
        return driver == null ? "" : driver.getClass().getName();
    }

    public boolean isPrivate() {
        return MemoryUrls.isPrivate(url);
    }

    Sockets newSockets() {
        return new Sockets(unixSocket);
    }

    /** Asks for the credentials afresh. No error from here shows a password. */
    Connection connect(Sockets sockets) throws SQLException {
        Credentials login = credentials.get();
        try {
            return sockets.login(() -> connect(login));
        } catch (SQLException | RuntimeException e) {
            throw new Secrets(url, properties, login.password()).hide(e);
        }
    }

    private Connection connect(Credentials login) throws SQLException {
        Connection raw = null;
        if (source != null) {
            raw = login.username() == null
                    ? source.getConnection()
                    : source.getConnection(login.username(), login.password());
        } else if (driver != null) {
            Properties all = Setting.copy(properties);
            if (login.username() != null) {
                all.setProperty("user", login.username());
            }
            if (login.password() != null) {
                all.setProperty("password", login.password());
            }
            raw = driver.connect(url, all);
        }
        if (raw == null) {
            throw new SQLException("The driver gave no connection.", "08001");
        }
        return raw;
    }
}
