package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/** One thing that a caller can set on a connection through JDBC. */
public final class Setting<V> {
    public static final Setting<Integer> NETWORK_TIMEOUT = new Setting<>(
            0, Connection::getNetworkTimeout, (raw, millis) -> raw.setNetworkTimeout(Runnable::run, millis));
    public static final Setting<Boolean> READ_ONLY = new Setting<>(1, Connection::isReadOnly, Connection::setReadOnly);
    public static final Setting<String> CATALOG = new Setting<>(2, Connection::getCatalog, Connection::setCatalog);
    public static final Setting<String> SCHEMA = new Setting<>(
            3, Connection::getSchema, (raw, name) -> raw.setSchema(name.equals(Dialect.DEFAULT_SCHEMA) ? null : name));
    public static final Setting<Integer> ISOLATION =
            new Setting<>(4, Connection::getTransactionIsolation, Connection::setTransactionIsolation);
    public static final Setting<Integer> HOLDABILITY =
            new Setting<>(5, Connection::getHoldability, Connection::setHoldability);
    // Drivers hand out and keep the map and the properties themselves, so both are copied each way.
    public static final Setting<Map<String, Class<?>>> TYPE_MAP =
            new Setting<>(6, raw -> copy(raw.getTypeMap()), (raw, map) -> raw.setTypeMap(copy(map)));
    public static final Setting<Properties> CLIENT_INFO =
            new Setting<>(7, raw -> copy(raw.getClientInfo()), Setting::replaceClientInfo);
    public static final Setting<Boolean> AUTO_COMMIT =
            new Setting<>(8, Connection::getAutoCommit, Connection::setAutoCommit);

    /**
     * In the order of applying: read-only may pick the server, a standby answers no query for the schema while it is
     * serializable, and auto-commit decides what the others are part of.
     */
    static final List<Setting<?>> ALL = List.of(
            NETWORK_TIMEOUT, READ_ONLY, ISOLATION, CATALOG, SCHEMA, HOLDABILITY, TYPE_MAP, CLIENT_INFO, AUTO_COMMIT);

    final int index;
    final Reader<V> reader;
    final Writer<V> writer;

    private Setting(int index, Reader<V> reader, Writer<V> writer) {
        this.index = index;
        this.reader = reader;
        this.writer = writer;
    }

    public static Map<String, Class<?>> copy(@Nullable Map<String, Class<?>> map) {
        return map == null ? new HashMap<>() : new HashMap<>(map);
    }

    public static Properties copy(@Nullable Properties properties) {
        var copy = new Properties();
        if (properties != null) {
            properties.stringPropertyNames().forEach(name -> copy.setProperty(name, properties.getProperty(name)));
        }
        return copy;
    }

    /** Some drivers merge what they are given into what they have, and some list names that they refuse to set. */
    private static void replaceClientInfo(Connection raw, Properties wanted) throws SQLException {
        Properties live = raw.getClientInfo();
        Properties had = copy(live);
        for (String name : had.stringPropertyNames()) {
            if (!wanted.containsKey(name) && live.remove(name) != null && raw.getClientInfo(name) != null) {
                raw.setClientInfo(name, null);
            }
        }
        for (String name : wanted.stringPropertyNames()) {
            if (!wanted.getProperty(name).equals(had.getProperty(name))) {
                raw.setClientInfo(name, wanted.getProperty(name));
            }
        }
    }

    interface Reader<V> {
        @Nullable
        V read(Connection raw) throws SQLException;
    }

    interface Writer<V> {
        void write(Connection raw, V value) throws SQLException;
    }
}
