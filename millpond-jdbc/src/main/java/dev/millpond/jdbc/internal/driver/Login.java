package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.Credentials;
import dev.millpond.jdbc.internal.socket.Sockets;
import java.io.File;
import java.net.URI;
import java.net.URL;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.time.ZoneId;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.UUID;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Where raw connections come from: a driver and its URL, or the user's own {@code DataSource}. */
public final class Login {
    /** Drivers read most properties as text, and would overlook these. A few take objects, such as a private key. */
    private static final List<Class<?>> TEXTUAL = List.of(
            CharSequence.class,
            Character.class,
            Number.class,
            Boolean.class,
            Enum.class,
            Path.class,
            File.class,
            URI.class,
            URL.class,
            UUID.class,
            Charset.class,
            Locale.class,
            ZoneId.class,
            Duration.class);

    private final @Nullable DataSource source;
    private final @Nullable Driver driver;
    private final String url;
    /** As far as the URL tells. A connection may show a better one. */
    private volatile Profile profile;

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
        this.profile = driver == null ? Profiles.of(url) : Profiles.of(driver, url);
        this.properties = properties;
        this.unixSocket = unixSocket;
        this.credentials = credentials;
    }

    public static Login through(DataSource source, Properties applied, Supplier<Credentials> credentials) {
        return new Login(source, null, urlOf(source), (Properties) applied.clone(), null, credentials);
    }

    /** Most data sources tell their URL, which may hold a password or name a database in memory. */
    private static String urlOf(DataSource source) {
        for (String getter : List.of("getUrl", "getURL")) {
            try {
                if (source.getClass().getMethod(getter).invoke(source) instanceof String url) {
                    return url;
                }
            } catch (ReflectiveOperationException | LinkageError ignored) {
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
        properties.forEach((key, value) -> all.put(key.toString(), standsForText(value) ? value.toString() : value));
        Profile profile = Profiles.of(driver, url);
        profile.addDefaults(url, all);
        boolean watched = profile.driverClass() instanceof String driverClass
                && !profile.choosesSockets((url + all).toLowerCase(Locale.ROOT))
                && Sockets.install(driver, driverClass, profile.socketFactory(), all, unixSocket);
        if (!watched && unixSocket != null) {
            throw new IllegalArgumentException("unixSocket needs the PostgreSQL, MariaDB or MySQL driver, and no other"
                    + " socket factory or proxy, but the URL is " + shownUrl.get());
        }
        return new Login(null, driver, url, all, unixSocket, credentials);
    }

    private static boolean standsForText(Object value) {
        return TEXTUAL.stream().anyMatch(type -> type.isInstance(value));
    }

    public @Nullable DataSource source() {
        return source;
    }

    /** The same login with the driver properties that lanes need. A {@code DataSource} takes none. */
    public Login forLanes() {
        if (driver == null) {
            return this;
        }
        var all = (Properties) properties.clone();
        all.putAll(profile.laneProperties());
        return new Login(null, driver, url, all, unixSocket, credentials);
    }

    public Profile profile() {
        return profile;
    }

    /** Whether trying again does not cure this failure to log in. */
    public boolean isRejection(Throwable failure) {
        // With several hosts in the URL, drivers wrap the server's answer.
        return Failures.causes(failure)
                .anyMatch(cause -> cause instanceof SQLException sql && profile.isRejection(sql));
    }

    /** Whether connections come through a {@code DataSource} that is not a driver's own, and may run SQL on them. */
    public boolean mayRunSql() {
        return source != null
                && !source.getClass().getName().matches("(org\\.postgresql|org\\.mariadb|com\\.mysql)\\..*");
    }

    public boolean isPrivate() {
        return profile.isPrivate(url);
    }

    public Sockets newSockets() {
        return new Sockets(unixSocket);
    }

    /** Asks for the credentials afresh. No error from here shows a password. */
    public Connection connect(Sockets sockets) throws SQLException {
        Credentials login = credentials.get();
        try {
            Connection raw = sockets.login(() -> connect(login));
            profile = Profiles.of(raw);
            return raw;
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
            var all = (Properties) properties.clone();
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
