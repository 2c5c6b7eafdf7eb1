package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.socket.Sockets;
import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * All that is particular to one driver. This class is the plain profile, which uses JDBC and nothing else.
 *
 * <p>A profile names its driver's classes only in text, since the driver may be absent. What links against them is
 * reached through {@link #dialect}, and its failure to link is survived. To add a database, add a profile to {@link
 * Profiles}.
 */
public class Profile {
    static final Profile PLAIN = new Profile("JDBC", Syntax.UNKNOWN);

    private final String name;
    private final Syntax syntax;

    Profile(String name, Syntax syntax) {
        this.name = name;
        this.syntax = syntax;
    }

    public final Syntax syntax() {
        return syntax;
    }

    // Before there is a connection.

    /** Whether the driver serves URLs such as {@code jdbc:subprotocol:}. */
    boolean serves(String subprotocol) {
        return false;
    }

    /** The name of the driver's class, if the pool can give it sockets. */
    @Nullable
    String driverClass() {
        return null;
    }

    /** The name of the class for the driver's {@code socketFactory} property. */
    String socketFactory() {
        return Sockets.FACTORY;
    }

    /** Whether a URL or its properties, in lower case, choose their own way to connect. */
    boolean choosesSockets(String settings) {
        return settings.replace("sslsocketfactory", "").contains("socketfactory");
    }

    /** Adds the properties that the pool needs and the user has not set. */
    void addDefaults(String url, Properties properties) {}

    /** The properties that a lane's connection needs. No other may have them. */
    Map<String, String> laneProperties() {
        return Map.of();
    }

    /** Whether a login failed in a way that trying again does not cure: a bad login, or no such database. */
    boolean isRejection(SQLException failure) {
        String state = String.valueOf(failure.getSQLState());
        return state.startsWith("28") || state.startsWith("42") || state.equals("3D000") || state.equals("08004");
    }

    /** Whether the database lives only as long as some connection to it is open. */
    public boolean isInMemory(String url) {
        return false;
    }

    /** Whether each connection has a database of its own, which closing it would destroy. */
    public boolean isPrivate(String url) {
        return false;
    }

    /** Whether a replica can run a transaction of this isolation level. */
    public boolean replicaServes(int isolation) {
        return true;
    }

    /** Whether a replica may give a read this error where the primary would answer it. */
    public boolean isReplicasRefusal(SQLException failure) {
        return false;
    }

    // With one.

    /** Whether the connection is this driver's, or wraps one that is. */
    boolean recognises(Connection raw) {
        return false;
    }

    Dialect dialect(Connection raw) throws SQLException {
        return new Dialect(raw, syntax);
    }

    /**
     * Asks the pool's questions of a new connection. If the driver is not as expected or the server refuses them, the
     * result is the plain dialect, and {@code fallback} is told why.
     *
     * @param configure gives the connection the user's settings, whose failure is the login's
     */
    public final Dialect meet(Connection raw, Step configure, Consumer<Throwable> fallback) throws SQLException {
        var plain = new Dialect(raw, syntax);
        Dialect dialect;
        try {
            dialect = dialect(raw);
        } catch (SQLException | RuntimeException | LinkageError e) {
            fallback.accept(e);
            dialect = plain;
        }
        dialect = answers(dialect, Dialect::findServer, fallback) ? dialect : plain;
        configure.run(dialect);
        return answers(dialect, Dialect::survey, fallback) ? dialect : plain;
    }

    /** One step of a login. */
    @FunctionalInterface
    public interface Step {
        void run(Dialect dialect) throws SQLException;
    }

    private static boolean answers(Dialect dialect, Step questions, Consumer<Throwable> fallback) throws SQLException {
        try {
            questions.run(dialect);
            return true;
        } catch (SQLException e) {
            if (dialect.isFatal(e) || dialect.raw.isClosed()) {
                throw e;
            }
            fallback.accept(e);
        } catch (RuntimeException | LinkageError e) {
            fallback.accept(e);
        }
        return false;
    }

    /** Drivers are optional. One that is {@code linked} against must be the copy that this class can see. */
    static boolean wraps(Connection raw, String className, boolean linked) {
        try {
            Class<?> type = Class.forName(className, false, (linked ? Profile.class : raw.getClass()).getClassLoader());
            Profile.class.getModule().addReads(type.getModule());
            return type.isInstance(raw) || (raw.isWrapperFor(type) && type.isInstance(raw.unwrap(type)));
        } catch (ClassNotFoundException | SQLException | RuntimeException | LinkageError e) {
            return false;
        }
    }

    @Override
    public final String toString() {
        return name;
    }
}
