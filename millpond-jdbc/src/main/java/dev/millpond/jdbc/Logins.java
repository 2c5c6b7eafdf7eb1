package dev.millpond.jdbc;

import static dev.millpond.jdbc.Startup.text;

import dev.millpond.jdbc.internal.driver.Login;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Finds the driver or the {@code DataSource} that the settings name. */
final class Logins {
    /** The drivers' options that say where to connect, and not how. */
    private static final Pattern CHOOSES_SERVER = Pattern.compile(
            "(?i)(pg)?(host|port)|targetServerType|localSocket|pipe|socketFactory(Arg)?|cloudSqlInstance|junixsocket\\..*");

    private Logins() {}

    /** In HikariCP's order of precedence. */
    static Login of(MillpondConfig config) throws SQLException {
        Supplier<Credentials> credentials = credentials(config);
        Properties properties = config.getDataSourceProperties();
        String className = text(config.getDataSourceClassName());
        String url = text(config.getJdbcUrl());
        DataSource source = config.getDataSource();
        if (source == null && className != null) {
            source = configured(create("dataSourceClassName", className, DataSource.class), properties);
        } else if (source == null && url != null) {
            return Login.through(driver(config), url, properties, text(config.getUnixSocket()), credentials);
        } else if (source == null) {
            source = lookUp(String.valueOf(text(config.getDataSourceJNDI())));
        }
        if (text(config.getUnixSocket()) != null) {
            throw new IllegalArgumentException("unixSocket needs jdbcUrl: a DataSource makes its own connections.");
        }
        return Login.through(source, properties, credentials);
    }

    static List<Login> ofReplicas(MillpondConfig config) throws SQLException {
        var logins = new ArrayList<Login>();
        for (String own : config.getReplicaUrls()) {
            String url = withOptionsOf(Objects.requireNonNullElse(config.getJdbcUrl(), ""), own);
            logins.add(Login.through(driver(config), url, config.getDataSourceProperties(), null, credentials(config)));
        }
        return logins;
    }

    /** A read must mean the same on a replica, and options such as {@code currentSchema} decide what it means. */
    static String withOptionsOf(String primary, String replica) {
        List<String> own = options(replica).stream().map(Logins::name).toList();
        var url = new StringBuilder(replica);
        for (String option : options(primary)) {
            if (!own.contains(name(option))
                    && !CHOOSES_SERVER.matcher(name(option)).matches()) {
                url.append(url.indexOf("?") < 0 ? '?' : '&').append(option);
            }
        }
        return url.toString();
    }

    private static List<String> options(String url) {
        int query = url.indexOf('?');
        return query < 0 ? List.of() : List.of(url.substring(query + 1).split("&"));
    }

    private static String name(String option) {
        return option.split("=", 2)[0];
    }

    private static Supplier<Credentials> credentials(MillpondConfig config) {
        Supplier<Credentials> provider = config.getCredentialsProvider();
        return provider != null ? provider : () -> new Credentials(config.getUsername(), config.getPassword());
    }

    private static @Nullable Driver driver(MillpondConfig config) {
        String name = text(config.getDriverClassName());
        return name == null ? null : create("driverClassName", name, Driver.class);
    }

    @SuppressWarnings("BanJNDI") // The name is the application's own setting.
    private static DataSource lookUp(String name) throws SQLException {
        try {
            return InitialContext.doLookup(name);
        } catch (NamingException e) {
            throw new SQLException("dataSourceJNDI is " + name + ", which cannot be looked up: " + e, "08001", e);
        }
    }

    private static <T> T create(String setting, String className, Class<T> type) {
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        try {
            Class<?> found;
            try {
                found = Class.forName(className, true, context);
            } catch (ClassNotFoundException e) {
                found = Class.forName(className);
            }
            return found.asSubclass(type).getConstructor().newInstance();
        } catch (ReflectiveOperationException | ClassCastException e) {
            throw new IllegalArgumentException(
                    setting + " is " + className + ", but must be a " + type.getSimpleName() + " on the class path.",
                    e);
        }
    }

    private static DataSource configured(DataSource source, Properties properties) {
        properties.forEach((name, value) -> set(source, name.toString(), value));
        return source;
    }

    /** The errors leave out the value and the cause, either of which may show a password. */
    private static void set(DataSource source, String name, Object value) {
        boolean exists = false;
        for (Method method : source.getClass().getMethods()) {
            if (method.getName().equalsIgnoreCase("set" + name) && method.getParameterCount() == 1) {
                exists = true;
                try {
                    Object argument = convert(value, method.getParameterTypes()[0]);
                    if (argument != null) {
                        method.invoke(source, argument);
                        return;
                    }
                } catch (InvocationTargetException | IllegalAccessException | NumberFormatException ignored) {
                    break;
                }
            }
        }
        throw new IllegalArgumentException(source.getClass().getName()
                + (exists
                        ? " does not accept the value of its property " + name
                        : " has no property " + name + " to set")
                + ".");
    }

    private static @Nullable Object convert(Object value, Class<?> type) {
        if (type.isInstance(value)) {
            return value;
        }
        String text = value.toString();
        return switch (type.getSimpleName()) {
            case "String" -> text;
            case "int", "Integer" -> Integer.valueOf(text);
            case "long", "Long" -> Long.valueOf(text);
            case "short", "Short" -> Short.valueOf(text);
            case "boolean", "Boolean" -> Boolean.valueOf(text);
            case "char[]" -> text.toCharArray();
            case "String[]" -> text.split(",", -1);
            case "int[]" ->
                Arrays.stream(text.split(",", -1))
                        .map(String::strip)
                        .mapToInt(Integer::parseInt)
                        .toArray();
            default -> instanceOf(text, type);
        };
    }

    private static @Nullable Object instanceOf(String className, Class<?> type) {
        try {
            return create("", className, type);
        } catch (IllegalArgumentException e) {
            return null;
        }
    }
}
