package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import java.sql.SQLException;

/** One session's part in finding out that a primary has turned read-only. */
final class DemotionWatch {
    private final Demotions demotions;
    private final Dialect dialect;
    private final int countAtLogin;

    /** A write was refused, and the server has yet to be asked why. */
    private boolean writeRefused;

    DemotionWatch(Demotions demotions, Dialect dialect, int countAtLogin) {
        this.demotions = demotions;
        this.dialect = dialect;
        this.countAtLogin = countAtLogin;
        if (!dialect.server().readOnly()) {
            demotions.everWritable = true;
        }
    }

    boolean isDemoted() {
        return countAtLogin != demotions.count;
    }

    /** Notes the failure of a call whose caller did not ask for read-only mode. */
    void noteFailure(SQLException failure) {
        writeRefused |= demotions.everWritable && dialect.isRefusedWrite(failure);
    }

    boolean hasQuestion() {
        return writeRefused;
    }

    /** Asks why a write was refused, if one was. A transaction that has failed can ask only once it has ended. */
    void ask() throws SQLException {
        if (writeRefused && !dialect.isAborted()) {
            writeRefused = false;
            if (dialect.isServerReadOnly()) {
                demotions.confirmed(countAtLogin);
            }
        }
    }
}
