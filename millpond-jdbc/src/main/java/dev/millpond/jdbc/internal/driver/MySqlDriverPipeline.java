package dev.millpond.jdbc.internal.driver;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.exceptions.MySQLStatementCancelledException;
import com.mysql.cj.jdbc.result.ResultSetImpl;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Batches through MySQL Connector/J. It tells neither which statement failed nor which gave a warning, so after either
 * every read of the batch runs alone.
 */
final class MySqlDriverPipeline extends MySqlPipeline {
    private final JdbcConnection driver;

    MySqlDriverPipeline(MySqlDialect dialect, JdbcConnection driver) {
        super(dialect);
        this.driver = driver;
    }

    @Override
    Outcome send(String text, List<Request> requests) {
        var replies = new ArrayList<@Nullable Reply>(requests.size());
        try (PreparedStatement statement = driver.clientPrepareStatement(text)) {
            statement.setFetchSize(0);
            bind(statement, requests);
            boolean more = statement.execute();
            boolean warned = ((NativeSession) driver.getSession()).getProtocol().hadWarnings();
            while (more && !warned && replies.size() < requests.size()) {
                replies.add(reply(requests.get(replies.size()), detach(statement, statement.getResultSet())));
                more = statement.getMoreResults();
            }
            return more || replies.size() != requests.size()
                    ? Outcome.allAlone(requests.size(), null, false)
                    : new Outcome(replies, null, false);
        } catch (SQLException e) {
            return Outcome.allAlone(requests.size(), e, overran(e));
        }
    }

    @Override
    boolean preparesOnServer() {
        return driver.getPropertySet()
                .getBooleanProperty(PropertyKey.useServerPrepStmts)
                .getValue();
    }

    /**
     * This driver's results take the connection's lock for every row and close with the connection, so their reader
     * would wait for whatever that runs next. The same rows under a lock of their own do neither.
     */
    @Override
    public ResultSet detach(Statement statement, ResultSet rows) throws SQLException {
        var lock = new ReentrantLock();
        var view = (JdbcConnection) Proxy.newProxyInstance(
                JdbcConnection.class.getClassLoader(),
                new Class<?>[] {JdbcConnection.class},
                (self, method, arguments) -> {
                    try {
                        return switch (method.getName()) {
                            // Version 8 synchronises on a mutex instead.
                            case "getConnectionLock", "getConnectionMutex" -> lock;
                            default -> method.invoke(driver, arguments);
                        };
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                });
        var detached = new ResultSetImpl(rows.unwrap(ResultSetImpl.class).getRows(), view, null);
        detached.setResultSetType(ResultSet.TYPE_FORWARD_ONLY);
        detached.setResultSetConcurrency(ResultSet.CONCUR_READ_ONLY);
        return detached;
    }

    @Override
    public SQLException cancelled() {
        return new MySQLStatementCancelledException();
    }
}
