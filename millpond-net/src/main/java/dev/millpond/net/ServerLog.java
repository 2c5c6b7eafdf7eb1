package dev.millpond.net;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;

/**
 * The server's logger. A server goes on working while the JVM exits, but {@code java.util.logging} then removes its
 * handlers, in a shutdown hook that nothing can run before. So warnings and errors of that time go to standard error.
 * So do those that a log handler fails on: what it throws would skip the rest of a close, or end an I/O thread.
 */
final class ServerLog implements System.Logger {
    private final System.Logger logger = System.getLogger(Server.class.getName());

    @Override
    public String getName() {
        return logger.getName();
    }

    @Override
    public boolean isLoggable(Level level) {
        return logger.isLoggable(level);
    }

    @Override
    public void log(Level level, @Nullable ResourceBundle bundle, String message, @Nullable Throwable failure) {
        if (mayBeLost(level, () -> logger.log(level, bundle, message, failure))) {
            print(level, message, failure);
        }
    }

    @Override
    public void log(Level level, @Nullable ResourceBundle bundle, String format, Object @Nullable ... values) {
        if (mayBeLost(level, () -> logger.log(level, bundle, format, values))) {
            print(level, values == null || values.length == 0 ? format : MessageFormat.format(format, values), null);
        }
    }

    /** Logs first, since the exit may begin meanwhile. */
    private static boolean mayBeLost(Level level, Runnable logging) {
        boolean matters = level.getSeverity() >= Level.WARNING.getSeverity();
        try {
            logging.run();
        } catch (RuntimeException | Error e) {
            return matters;
        }
        return matters
                && isExiting()
                && "java.logging"
                        .equals(System.LoggerFinder.getLoggerFinder()
                                .getClass()
                                .getModule()
                                .getName());
    }

    private static boolean isExiting() {
        try {
            Runtime.getRuntime().removeShutdownHook(Thread.ofVirtual().unstarted(() -> {}));
            return false;
        } catch (IllegalStateException exiting) {
            return true;
        }
    }

    private void print(Level level, String message, @Nullable Throwable failure) {
        var entry = new StringWriter();
        var lines = new PrintWriter(entry);
        lines.println(getName() + " " + level + ": " + message);
        if (failure != null) {
            failure.printStackTrace(lines);
        }
        System.err.print(entry);
    }
}
