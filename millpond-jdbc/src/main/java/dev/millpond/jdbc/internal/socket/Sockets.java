package dev.millpond.jdbc.internal.socket;

import dev.millpond.pool.WatchedSocket;
import dev.millpond.pool.WatchedSocket.Canceller;
import dev.millpond.pool.WatchedSocket.Probe;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Path;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** The sockets that a driver opened for one connection. There are none if the driver uses a factory of its own. */
public final class Sockets {
    public static final String FACTORY = Sockets.class.getPackageName() + ".WatchedSocketFactory";
    public static final String MYSQL_FACTORY = Sockets.class.getPackageName() + ".MySqlSocketFactory";

    /** The driver property that tells our factories to use a Unix socket. */
    static final String UNIX_SOCKET = "millpondUnixSocket";

    /** With the socket's growing pauses, about three seconds. MariaDB's driver shuns a host that fails sooner. */
    private static final int PATIENT_ATTEMPTS = 6;

    /** Inherited, because pgjdbc logs in on a thread of its own when it has a login timeout. */
    private static final InheritableThreadLocal<@Nullable Sockets> CURRENT = new InheritableThreadLocal<>();

    private final @Nullable String unixSocket;
    private final List<WatchedSocket> opened = new CopyOnWriteArrayList<>();
    private volatile boolean loggingIn = true;
    private WatchedSocket[] watched = {};

    /** Work by a driver that may open sockets. */
    @FunctionalInterface
    public interface DriverCall<R extends @Nullable Object> {
        R call() throws SQLException;
    }

    public Sockets(@Nullable String unixSocket) {
        this.unixSocket = unixSocket;
    }

    /**
     * Names a factory in the driver's properties and returns true, unless the driver could not load it.
     *
     * @param driver the driver itself, or a wrapper that passes the properties on to the one named {@code driverClass}
     */
    public static boolean install(
            Driver driver, String driverClass, String factory, Properties properties, @Nullable String unixSocket) {
        try {
            Class<?> inner = Class.forName(driverClass, false, driver.getClass().getClassLoader());
            if (Class.forName(Sockets.class.getName(), false, inner.getClassLoader()) != Sockets.class
                    || Class.forName(driverClass, false, Sockets.class.getClassLoader()) != inner) {
                return false;
            }
            Sockets.class.getModule().addReads(inner.getModule());
        } catch (ClassNotFoundException e) {
            return false;
        }
        properties.setProperty("socketFactory", factory);
        if (unixSocket != null) {
            properties.setProperty(UNIX_SOCKET, unixSocket);
        }
        return true;
    }

    /** Runs a login and keeps its sockets. If it fails, they are closed. */
    public <R> R login(DriverCall<R> login) throws SQLException {
        try {
            R connection = within(login);
            loggingIn = false;
            watched = opened.stream()
                    .filter(socket -> socket.isConnected() && !socket.isClosed())
                    .toArray(WatchedSocket[]::new);
            return connection;
        } finally {
            if (loggingIn) {
                loggingIn = false;
                close();
            }
        }
    }

    /** Runs a call that opens a side connection, such as a cancel, so that it goes the way that the login went. */
    public <R extends @Nullable Object> R within(DriverCall<R> call) throws SQLException {
        CURRENT.set(this);
        try {
            return call.call();
        } finally {
            CURRENT.remove();
        }
    }

    public int count() {
        return watched.length;
    }

    public void gatherReplies() {
        for (WatchedSocket socket : watched) {
            socket.gatherReplies();
        }
    }

    public long bytesReceived() {
        long sum = 0;
        for (WatchedSocket socket : watched) {
            sum += socket.bytesReceived();
        }
        return sum;
    }

    /** The worst that any socket shows. */
    public Probe probe() {
        Probe worst = Probe.QUIET;
        for (WatchedSocket socket : watched) {
            Probe probe = socket.probe();
            worst = probe.compareTo(worst) > 0 ? probe : worst;
        }
        return worst;
    }

    /** Whether this side has closed one, as a driver does when it reconnects by itself. */
    public boolean anyClosed() {
        for (WatchedSocket socket : watched) {
            if (socket.isClosed()) {
                return true;
            }
        }
        return false;
    }

    public void onInterrupt(Canceller canceller) {
        for (WatchedSocket socket : watched) {
            socket.onInterrupt(canceller);
        }
    }

    public void onWrite(@Nullable Runnable observer) {
        for (WatchedSocket socket : watched) {
            socket.onWrite(observer);
        }
    }

    public void close() {
        for (WatchedSocket socket : opened) {
            // MySQL's driver keeps a socket until its connection is unreachable, and the canceller reaches that.
            socket.onInterrupt(unused -> false);
            try {
                socket.close();
            } catch (IOException ignored) {
                // Nothing is left to do with a socket that will not close.
            }
        }
    }

    static Socket open(@Nullable String unixSocket) throws IOException {
        Sockets current = CURRENT.get();
        String path = unixSocket != null || current == null ? unixSocket : current.unixSocket;
        WatchedSocket socket = path == null ? new WatchedSocket() : WatchedSocket.unix(Path.of(path));
        if (current != null && current.loggingIn) {
            current.opened.add(socket);
        }
        if (Thread.currentThread().isInterrupted()) {
            // The interrupt has cost an earlier socket, and the driver is trying its next host or failing over. If this
            // one failed at once too, no login would ever reach that host, and AWS's wrapper would retry without a
            // pause.
            socket.onInterrupt(attempt -> attempt < PATIENT_ATTEMPTS);
        }
        return socket;
    }
}
