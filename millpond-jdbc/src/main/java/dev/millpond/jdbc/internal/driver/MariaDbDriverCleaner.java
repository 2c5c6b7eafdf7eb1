package dev.millpond.jdbc.internal.driver;

import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.Configuration;
import org.mariadb.jdbc.client.Context;
import org.mariadb.jdbc.client.ServerVersion;
import org.mariadb.jdbc.client.socket.Writer;
import org.mariadb.jdbc.export.HaMode;
import org.mariadb.jdbc.message.ClientMessage;

/** Clean sessions through MariaDB Connector/J. */
final class MariaDbDriverCleaner extends MySqlCleaner {
    private final org.mariadb.jdbc.Connection driver;
    private final boolean readOnly;

    private final @Nullable Reply reply = Reply.find();

    MariaDbDriverCleaner(MySqlDialect dialect, org.mariadb.jdbc.Connection driver) throws SQLException {
        super(dialect);
        this.driver = driver;
        this.readOnly = driver.isReadOnly();
    }

    @Override
    @Nullable
    String driversObstacle() {
        ServerVersion version = driver.getContext().getVersion();
        if (version.isMariaDBServer() && !version.versionGreaterOrEqual(10, 3, 13)) {
            return "MariaDB resets a session wholly only since 10.3.13";
        }
        return settings().haMode() == HaMode.REPLICATION ? "one connection leads to several servers" : null;
    }

    @Override
    String driversLoginSql() {
        return Objects.toString(settings().initSql(), "")
                + Objects.toString(settings().sessionVariables(), "");
    }

    /** Version 3 takes such a report for a change of database, and reads the name from past the end of the reply. */
    @Override
    boolean driverReadsChangeReports() throws SQLException {
        return driver.getMetaData().getDriverMajorVersion() >= 4;
    }

    /** Not the driver's own {@code reset()}, which sends nothing to MySQL, or without {@code useResetConnection}. */
    @Override
    void sendReset(String then, boolean together) throws SQLException {
        driver.setReadOnly(readOnly);
        byte[] reset = {RESET_CONNECTION};
        byte[] query = ((char) QUERY + then).getBytes(StandardCharsets.US_ASCII);
        try {
            if (together && !settings().disablePipeline() && !settings().useCompression()) {
                driver.getClient().execute(new Commands(reset, query), false);
            } else {
                driver.getClient().execute(new Commands(reset), false);
                driver.getClient().execute(new Commands(query), false);
            }
        } catch (SQLException e) {
            throw ChangedException.ifSo(e);
        } finally {
            driver.getClient().reset();
            driver.getContext().setTransactionIsolationLevel(null);
        }
    }

    @Override
    public boolean resetsJdbcSettings() {
        return true;
    }

    @Override
    @Nullable
    Long idInReply(Statement statement) throws SQLException {
        Class<org.mariadb.jdbc.Statement> own = org.mariadb.jdbc.Statement.class;
        return reply != null && statement.isWrapperFor(own) ? reply.idOf(statement.unwrap(own)) : null;
    }

    /** The way to a statement's id, which the driver's API gives only where keys were asked for beforehand. */
    private record Reply(Field result, Field id) {
        /** Null where the driver is a module that does not open these. */
        static @Nullable Reply find() {
            try {
                Class<?> statement = org.mariadb.jdbc.Statement.class;
                Class<?> ok =
                        Class.forName("org.mariadb.jdbc.message.server.OkPacket", false, statement.getClassLoader());
                var reply = new Reply(statement.getDeclaredField("currResult"), ok.getDeclaredField("lastInsertId"));
                return reply.result.trySetAccessible() && reply.id.trySetAccessible() ? reply : null;
            } catch (ReflectiveOperationException e) {
                return null;
            }
        }

        @Nullable
        Long idOf(Statement statement) {
            try {
                Object last = result.get(statement);
                return id.getDeclaringClass().isInstance(last) ? id.getLong(last) : null;
            } catch (IllegalAccessException e) {
                throw new LinkageError(e.toString(), e);
            }
        }
    }

    private Configuration settings() {
        return driver.getContext().getConf();
    }

    @Override
    void setStatus(int status) {
        driver.getContext().setServerStatus(status);
    }

    /** The driver sends a timeout or a row limit as {@code SET STATEMENT ... FOR}. */
    @Override
    public boolean causesChangeReport(@Nullable Statement statement) {
        try {
            return statement != null && (statement.getQueryTimeout() > 0 || statement.getMaxRows() > 0);
        } catch (SQLException e) {
            return false;
        }
    }

    /** Commands of the protocol, sent in one write. */
    private static final class Commands implements ClientMessage {
        private final byte[][] payloads;

        Commands(byte[]... payloads) {
            this.payloads = payloads;
        }

        /** By reflection, since {@code Writer} is an interface in some versions and a class in others. */
        @Override
        public int encode(Writer writer, Context context) throws IOException {
            try {
                for (int i = 0; i < payloads.length; i++) {
                    Writer.class.getMethod("initPacket").invoke(writer);
                    Writer.class.getMethod("writeBytes", byte[].class).invoke(writer, (Object) payloads[i]);
                    Writer.class
                            .getMethod(i + 1 < payloads.length ? "flushPipeline" : "flush")
                            .invoke(writer);
                }
                return payloads.length;
            } catch (InvocationTargetException e) {
                throw new IOException(e.getCause());
            } catch (ReflectiveOperationException e) {
                throw new IOException(e);
            }
        }
    }
}
