package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.PinReason;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.session.Setting;
import dev.millpond.jdbc.internal.session.State;
import dev.millpond.jdbc.internal.session.Transactions;
import java.sql.Connection;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** A connection's JDBC settings, in terms of {@link Link}. */
abstract class StatefulConnection extends TransactionalConnection {
    StatefulConnection(Handles handles) {
        super(handles);
    }

    @Override
    public void setAutoCommit(boolean autoCommit) throws SQLException {
        lock();
        try {
            checkOpen();
            if (autoCommit
                    && !wanted.autoCommit()
                    && (has(READ_OUTSIDE)
                            || Losses.hasLostTransaction(this)
                            || (session != null && session.inTransaction()))) {
                commit();
            }
            if (autoCommit) {
                Reservation.end(this);
            } else {
                Reservation.begin(this);
            }
            if (autoCommit != wanted.autoCommit() || (session != null && session.isDirty())) {
                set(Setting.AUTO_COMMIT, autoCommit, true, raw -> raw.setAutoCommit(autoCommit));
            }
        } finally {
            unlock();
        }
    }

    @Override
    public boolean getAutoCommit() throws SQLException {
        lock();
        try {
            if (!wanted.autoCommit()) {
                Reservation.begin(this);
            }
            return knowsState() ? wanted.autoCommit() : super.getAutoCommit();
        } finally {
            unlock();
        }
    }

    @Override
    public void setReadOnly(boolean readOnly) throws SQLException {
        set(Setting.READ_ONLY, readOnly, true, raw -> raw.setReadOnly(readOnly));
    }

    @Override
    public boolean isReadOnly() throws SQLException {
        lock();
        try {
            // H2 ignores the setting, and reports whether the database is read-only.
            Boolean known = handles.database.keepsReadOnly() ? known(Setting.READ_ONLY) : null;
            return known != null ? known : super.isReadOnly();
        } finally {
            unlock();
        }
    }

    @Override
    boolean readOnlyWanted() {
        return Objects.equals(wanted.get(Setting.READ_ONLY), true);
    }

    @Override
    public void setTransactionIsolation(int level) throws SQLException {
        boolean standard = level == TRANSACTION_READ_UNCOMMITTED
                || level == TRANSACTION_READ_COMMITTED
                || level == TRANSACTION_REPEATABLE_READ
                || level == TRANSACTION_SERIALIZABLE;
        set(Setting.ISOLATION, level, standard, raw -> raw.setTransactionIsolation(level));
    }

    @Override
    public int getTransactionIsolation() throws SQLException {
        lock();
        try {
            Integer known = known(Setting.ISOLATION);
            return known != null ? known : super.getTransactionIsolation();
        } finally {
            unlock();
        }
    }

    @Override
    public void setCatalog(@Nullable String catalog) throws SQLException {
        set(Setting.CATALOG, catalog, false, raw -> raw.setCatalog(catalog));
    }

    @Override
    public void setSchema(@Nullable String schema) throws SQLException {
        set(Setting.SCHEMA, schema, false, raw -> raw.setSchema(schema));
    }

    @Override
    public void setHoldability(int holdability) throws SQLException {
        set(Setting.HOLDABILITY, holdability, false, raw -> raw.setHoldability(holdability));
    }

    @Override
    public void setNetworkTimeout(@Nullable Executor executor, int millis) throws SQLException {
        // Not the caller's executor, which could apply the timeout after the connection has changed hands.
        set(Setting.NETWORK_TIMEOUT, millis, false, raw -> raw.setNetworkTimeout(Runnable::run, millis));
    }

    @Override
    public void setTypeMap(Map<String, Class<?>> map) throws SQLException {
        set(Setting.TYPE_MAP, Setting.copy(map), false, raw -> raw.setTypeMap(Setting.copy(map)));
    }

    @Override
    public Map<String, Class<?>> getTypeMap() throws SQLException {
        return Setting.copy(super.getTypeMap());
    }

    @Override
    public Properties getClientInfo() throws SQLException {
        return Setting.copy(super.getClientInfo());
    }

    @Override
    public void setClientInfo(String name, @Nullable String value) throws SQLClientInfoException {
        changeClientInfo(raw -> raw.setClientInfo(name, value));
    }

    @Override
    public void setClientInfo(Properties properties) throws SQLClientInfoException {
        changeClientInfo(raw -> raw.setClientInfo(Setting.copy(properties)));
    }

    /** Drivers differ in what they keep of it, so the driver is asked for the result. */
    private void changeClientInfo(Call<Connection> change) throws SQLClientInfoException {
        lock();
        try {
            try {
                // It joins a transaction that has begun, and begins none.
                DeferredBegin.begin(this);
                Session held = ready();
                try {
                    change.run(held.raw);
                } finally {
                    applied(
                            held,
                            wanted.with(Setting.CLIENT_INFO, Setting.copy(held.raw.getClientInfo())),
                            Setting.CLIENT_INFO);
                }
            } catch (SQLException e) {
                SQLException failure = failed(e);
                throw failure instanceof SQLClientInfoException same
                        ? same
                        : new SQLClientInfoException(failure.getMessage(), failure.getSQLState(), Map.of(), failure);
            }
        } finally {
            unlock();
        }
    }

    /**
     * Changes a setting as late as is safe: at the next statement if {@code deferrable}, or else now if it differs.
     * Inside a transaction, or once SQL has changed the session, only the driver knows what the call should do.
     */
    private <V> void set(Setting<V> setting, @Nullable V value, boolean deferrable, Call<Connection> direct)
            throws SQLException {
        lock();
        try {
            if (setting == Setting.ISOLATION || setting == Setting.READ_ONLY) {
                checkOpen();
                DeferredBegin.begin(this);
            }
            if (setting == Setting.READ_ONLY && Objects.equals(value, true)) {
                Reservation.reconsider(this);
            }
            State next = wanted.with(setting, value);
            if (deferrable && knowsState() && handles.database.defersState() && mayLagBehind()) {
                wanted = next;
                return;
            }
            try {
                if (setting == Setting.SCHEMA
                        && !wanted.autoCommit()
                        && session != null
                        && session.dialect.settingsJoinTransaction()) {
                    // It becomes a part of the transaction, which then cannot move.
                    preferPrimary();
                }
                beforeSetting();
                Session held = session();
                if (deferrable
                        && setting == Setting.ISOLATION
                        && held.isolatesEachTransaction()
                        && !held.inTransaction()) {
                    ready(next, true);
                } else if (deferrable
                        || value == null
                        || held.isDirty()
                        || held.isUncertainOf(setting)
                        || held.inTransaction()
                        || (!wanted.autoCommit() && held.dialect.settingsJoinTransaction())) {
                    held = ready();
                    next = setOnDriver(held, setting, value, direct);
                } else {
                    ready(next, true);
                }
                wanted = next;
            } catch (SQLException e) {
                throw failed(e);
            } catch (Error e) {
                throw broken(e);
            }
        } finally {
            unlock();
        }
    }

    private <V> State setOnDriver(Session held, Setting<V> setting, @Nullable V value, Call<Connection> direct)
            throws SQLException {
        if (setting == Setting.SCHEMA && held.dialect.settingsJoinTransaction() && !held.knowsTransactions()) {
            // A rollback may undo it.
            Transactions.join(held);
        }
        direct.run(held.raw);
        State next = value == null ? afterNull(held, setting) : wanted.with(setting, value);
        applied(held, next, setting);
        return next;
    }

    /** On record, null is what the session began with. To a driver it is the server's default, or no change at all. */
    private State afterNull(Session held, Setting<?> setting) throws SQLException {
        Setting<String> place = setting == Setting.SCHEMA ? Setting.SCHEMA : Setting.CATALOG;
        String name = place == Setting.SCHEMA ? held.dialect.schemaAfterNull() : held.raw.getCatalog();
        if (name == null && !held.beganWithout(place)) {
            // No record can say that it has none any more.
            held.markChanged();
        }
        return wanted.with(place, name);
    }

    /** Statements, results and LOBs can make the driver send queries, which would begin a transaction in the old mode. */
    private boolean mayLagBehind() {
        return session == null || (anyChild() == null && !has(HAS_LOB) && !session.inTransaction());
    }

    private void applied(Session held, State next, Setting<?> setting) {
        if (setting == Setting.ISOLATION) {
            Ties.keepIsolation(this);
        }
        wanted = next;
        if (held.applied(next, setting)) {
            // A rollback may undo it, so only this session knows its value.
            Sharing.pin(this, PinReason.SESSION_STATE);
            if (setting == Setting.SCHEMA && handles.replica != null && held.dialect.settingsJoinTransaction()) {
                held.markChanged();
            }
        }
    }

    private boolean knowsState() throws SQLException {
        checkOpen();
        return session == null || !session.isDirty();
    }

    /** The value of a setting, if it is certain without asking the server. */
    private <V> @Nullable V known(Setting<V> setting) throws SQLException {
        boolean unchanged = knowsState()
                || (setting == Setting.ISOLATION && session != null && session.unwrapped.hasLeftServerAlone());
        // SET TRANSACTION changes these without dirtying the session.
        if (!unchanged
                || DeferredBegin.hasFailedRead(this)
                || !handles.database.defersState()
                || (session != null && session.inTransaction())) {
            return null;
        }
        V value = wanted.get(setting);
        return value != null ? value : handles.database.initial(setting);
    }
}
