package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The JDBC settings that one physical connection has, and the sending of only what differs from those wanted. */
final class SessionState {
    private final Connection raw;
    private final Dialect dialect;
    /** What the driver reported once the session was set up. A setting that it does not support is missing. */
    final State initial;

    private final @Nullable String initialSchema;
    /** Null unless the isolation level has to be named in each transaction. */
    final @Nullable ProxiedIsolation isolation;

    State actual = State.PRISTINE;

    SessionState(Connection raw, Dialect dialect, Options options) throws SQLException {
        this.raw = raw;
        this.dialect = dialect;
        State found = State.PRISTINE;
        for (Setting<?> setting : Setting.ALL) {
            found = setting == Setting.SCHEMA ? found : withReported(found, setting);
        }
        boolean proxied = dialect.server().proxied();
        isolation = proxied ? new ProxiedIsolation(dialect, options.isolation(), found.get(Setting.ISOLATION)) : null;
        initial = proxied && options.isolation() != null ? found.with(Setting.ISOLATION, options.isolation()) : found;
        initialSchema = ifSupported(unused -> dialect.saveSchema());
    }

    /** Gives a new connection the pool's settings, which then count as how it began. */
    static void configure(Connection raw, Dialect dialect, Options options) throws SQLException {
        if (options.isolation() != null && !dialect.server().proxied()) {
            raw.setTransactionIsolation(options.isolation());
        }
        if (options.catalog() != null) {
            raw.setCatalog(options.catalog());
        }
        if (options.schema() != null) {
            raw.setSchema(options.schema());
        }
    }

    /** Call outside a transaction. */
    void apply(State wanted) throws SQLException {
        for (Setting<?> setting : Setting.ALL) {
            if (setting != Setting.ISOLATION || isolation == null) {
                apply(setting, wanted);
            }
        }
        actual = wanted;
    }

    private <V> void apply(Setting<V> setting, State wanted) throws SQLException {
        if (!actual.isUnknown(setting) && Objects.equals(resolve(setting, wanted), resolve(setting, actual))) {
            return;
        }
        if (setting != Setting.AUTO_COMMIT && !actual.autoCommit() && dialect.settingsJoinTransaction()) {
            raw.setAutoCommit(true);
            actual = actual.with(Setting.AUTO_COMMIT, true);
        }
        V value = resolve(setting, wanted);
        boolean wasUnknown = actual.isUnknown(setting);
        actual = actual.unknown(setting);
        if (value != null) {
            try {
                setting.writer.write(raw, value);
            } catch (SQLFeatureNotSupportedException e) {
                // What the driver cannot set, the last holder cannot have changed.
                if (!wasUnknown || !value.equals(initial.get(setting))) {
                    throw e;
                }
            }
        } else if (setting == Setting.SCHEMA && initialSchema != null) {
            dialect.restoreSchema(initialSchema);
        } else if (reported(setting) != null) {
            throw new Unrestorable("The session cannot return to having no current database.");
        }
        actual = actual.with(setting, wanted.get(setting));
    }

    /** The catalog or schema that a state stands for on this connection. */
    @Nullable
    String nameOf(Setting<String> place, State state) {
        return place == Setting.SCHEMA && state.get(place) == null ? initialSchema : resolve(place, state);
    }

    private <V> @Nullable V resolve(Setting<V> setting, State state) {
        V value = state.get(setting);
        boolean asBegun = value == null
                || (Dialect.DEFAULT_SCHEMA.equals(value) && dialect.cleaner().beganInDefaultSchema());
        return asBegun ? initial.get(setting) : value;
    }

    private <V> State withReported(State state, Setting<V> setting) throws SQLException {
        return state.with(setting, reported(setting));
    }

    private <V> @Nullable V reported(Setting<V> setting) throws SQLException {
        V value = ifSupported(setting.reader);
        // MySQL's driver reports "no database" as an empty name, which cannot be selected either.
        return "".equals(value) ? null : value;
    }

    private <V> @Nullable V ifSupported(Setting.Reader<V> reader) throws SQLException {
        try {
            return reader.read(raw);
        } catch (SQLException e) {
            if (dialect.isFatal(e) || raw.isClosed()) {
                throw e;
            }
            return null;
        } catch (UnsupportedOperationException | AbstractMethodError e) {
            return null;
        }
    }

    /** The server has no way back to how a setting began. Another session has to serve. */
    static final class Unrestorable extends SQLException {
        private static final long serialVersionUID = 1;

        Unrestorable(String message) {
            super(message);
        }
    }
}
