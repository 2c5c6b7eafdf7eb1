package dev.millpond.jdbc.internal.driver;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.exceptions.CJException;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.ServerPreparedStatement;
import com.mysql.cj.jdbc.StatementImpl;
import com.mysql.cj.jdbc.exceptions.SQLExceptionsMapping;
import com.mysql.cj.protocol.ServerSessionStateController;
import com.mysql.cj.protocol.a.NativeProtocol;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Clean sessions through MySQL Connector/J. */
final class MySqlDriverCleaner extends MySqlCleaner {
    private static final int AUTO_COMMIT = 2;

    private final JdbcConnection driver;
    private final MySqlOutParameters outParameters = new MySqlOutParameters();
    private String database;

    /** The driver's cache of statements that the server has prepared. It has no call to empty it. */
    private @Nullable Map<?, ?> cached;

    private @Nullable Method setClosed;

    private boolean readOnly;
    /** The isolation at login, if the driver goes by its own record of it. */
    private @Nullable Integer isolation;

    MySqlDriverCleaner(MySqlDialect dialect, JdbcConnection driver) {
        super(dialect);
        this.driver = driver;
        this.database = driver.getDatabase();
    }

    @Override
    @Nullable
    String driversObstacle() throws SQLException {
        if (!(driver instanceof ConnectionImpl)) {
            return "one connection leads to several servers";
        }
        readOnly = driver.isReadOnly(false);
        isolation = isOn(PropertyKey.useLocalSessionState) ? driver.getTransactionIsolation() : null;
        if (isOn(PropertyKey.useServerPrepStmts) && isOn(PropertyKey.cachePrepStmts)) {
            try {
                Field field = ConnectionImpl.class.getDeclaredField("serverSideStatementCache");
                field.setAccessible(true);
                setClosed = ServerPreparedStatement.class.getDeclaredMethod("setClosed", boolean.class);
                setClosed.setAccessible(true);
                cached = (Map<?, ?>) field.get(driver);
            } catch (ReflectiveOperationException e) {
                return "the driver's cache of prepared statements would outlive a reset";
            }
        }
        return null;
    }

    @Override
    String driversLoginSql() {
        return Objects.toString(
                driver.getPropertySet()
                        .getStringProperty(PropertyKey.sessionVariables)
                        .getValue(),
                "");
    }

    @Override
    public boolean resetsJdbcSettings() {
        // Otherwise the driver skips a setting by a record that it does not show.
        return isolation != null || isOn(PropertyKey.alwaysSendSetIsolation);
    }

    @Override
    void sendReset(String then, boolean together) throws SQLException {
        matchRecordsToLogin();
        try {
            if (together && !isOn(PropertyKey.useCompression)) {
                sendTogether(then);
            } else {
                session().resetSessionState();
                try (Statement statement = driver.createStatement()) {
                    statement.execute(then);
                }
            }
        } catch (CJException e) {
            throw ChangedException.ifSo(SQLExceptionsMapping.translateException(e));
        } catch (SQLException e) {
            throw ChangedException.ifSo(e);
        } catch (IOException e) {
            throw new SQLException("The connection failed during a reset.", "08S01", e);
        }
    }

    /** Each of these costs a round trip only if it was changed. */
    private void matchRecordsToLogin() throws SQLException {
        if (driver.isReadOnly(false) != readOnly) {
            driver.setReadOnly(readOnly);
        }
        if (isolation != null) {
            driver.setTransactionIsolation(isolation);
        }
        if (!loginDatabase().isEmpty() && !loginDatabase().equals(driver.getDatabase())) {
            driver.setDatabase(loginDatabase());
        }
        driver.setSessionMaxRows(-1);
        ((NativeSession) driver.getSession()).setLocalInfileInputStream(null);
        if (cached != null && setClosed != null) {
            for (Object each : List.copyOf(cached.values())) {
                try (var statement = (Statement) each) {
                    setClosed.invoke(statement, false);
                    statement.setPoolable(false);
                } catch (ReflectiveOperationException e) {
                    throw new SQLException(e);
                }
            }
            cached.clear();
        }
    }

    /** The driver has no way to send a command before the last one is answered. */
    private void sendTogether(String sql) throws IOException {
        NativeProtocol protocol = session().getProtocol();
        // No query attributes, in one set.
        byte[] attributes = session().getServerSession().supportsQueryAttributes() ? new byte[] {0, 1} : new byte[0];
        byte[] text = sql.getBytes(StandardCharsets.US_ASCII);
        int length = 1 + attributes.length + text.length;
        ByteBuffer packets = ByteBuffer.allocate(9 + length).order(ByteOrder.LITTLE_ENDIAN);
        packets.putInt(1).put(RESET_CONNECTION);
        packets.putInt(length).put(QUERY).put(attributes).put(text);
        OutputStream out = protocol.getSocketConnection().getMysqlOutput();
        out.write(packets.array());
        out.flush();
        for (int reply = 0; reply < 2; reply++) {
            protocol.getPacketReader().resetMessageSequence();
            protocol.checkErrorMessage();
        }
        setStatus(AUTO_COMMIT);
    }

    @Override
    void setStatus(int status) {
        session().getServerSession().setStatusFlags(status);
    }

    @Override
    boolean lastReplyReportsChange() {
        var changes = driver.getServerSessionStateController().getSessionStateChanges();
        return changes != null
                && changes.getSessionStateChangesList().stream()
                        .anyMatch(
                                change -> change.getType() == ServerSessionStateController.SESSION_TRACK_STATE_CHANGE);
    }

    /** A statement made in another database switches to it, and does not switch back if it fails. */
    @Override
    public boolean takeChangeReport(Set<String> assigned) {
        String before = database;
        database = driver.getDatabase();
        return super.takeChangeReport(assigned) || !Objects.equals(before, database);
    }

    /** Through the driver too, which is blind to SQL. */
    @Override
    void use(String name) throws SQLException {
        super.use(name);
        driver.setDatabase(name);
    }

    @Override
    public List<String> outParameters(Statement call) {
        return outParameters.of(call);
    }

    @Override
    @Nullable
    Long idInReply(Statement statement) throws SQLException {
        return statement.isWrapperFor(StatementImpl.class)
                ? statement.unwrap(StatementImpl.class).getLastInsertID()
                : null;
    }

    private boolean isOn(PropertyKey key) {
        return driver.getPropertySet().getBooleanProperty(key).getValue();
    }

    private NativeSession session() {
        return (NativeSession) driver.getSession();
    }
}
