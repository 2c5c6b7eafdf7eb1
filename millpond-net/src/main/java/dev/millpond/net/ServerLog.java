package dev.millpond.net;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;

/**
 * The server's logger. A server goes on working while the JVM exits, but {@code java.util.logging} then removes its
 * handlers, in a shutdown hook that nothing can run before. So warnings and errors of that time go to standard error.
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
        logger.log(level, bundle, message, failure);
        if (mayBeLost(level)) {
            print(level, message, failure);
        }
    }

    @Override
    public void log(Level level, @Nullable ResourceBundle bundle, String format, Object @Nullable ... values) {
        logger.log(level, bundle, format, values);
        if (mayBeLost(level)) {
            print(level, values == null || values.length == 0 ? format : MessageFormat.format(format, values), null);
        }
    }

    /** Asked after logging, since the exit may begin meanwhile. */
    private static boolean mayBeLost(Level level) {
        return level.getSeverity() >= Level.WARNING.getSeverity()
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
