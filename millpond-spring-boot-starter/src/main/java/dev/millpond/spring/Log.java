package dev.millpond.spring;

import java.lang.System.Logger.Level;

/** The starter's one logger. */
final class Log {
    private static final System.Logger LOG = System.getLogger(Log.class.getPackageName());

    private Log() {}

    static void info(String message) {
        LOG.log(Level.INFO, message);
    }

    static void warn(String message) {
        LOG.log(Level.WARNING, message);
    }
}
