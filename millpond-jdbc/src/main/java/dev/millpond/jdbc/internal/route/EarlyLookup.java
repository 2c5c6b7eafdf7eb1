package dev.millpond.jdbc.internal.route;

import dev.millpond.jdbc.internal.session.Borrowed;
import dev.millpond.jdbc.internal.session.Database;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.jdbc.internal.sql.SqlTraits;
import dev.millpond.jdbc.internal.sql.Unjudged;
import java.lang.System.Logger.Level;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;

/**
 * Asks the catalog about a statement before it runs on a replica. On the primary that can wait until afterwards. But
 * behind a new name may be a function that takes a lock, which a replica grants although it excludes nobody there.
 */
public final class EarlyLookup {
    private static final long LONGEST_WAIT = TimeUnit.SECONDS.toNanos(1);

    private EarlyLookup() {}

    /**
     * The traits of a text, which stay provisional if no session could tell.
     *
     * @param on a server that has the latest definitions
     */
    public static SqlTraits judge(Database on, String sql, SqlTraits traits) {
        if (!traits.isProvisional()) {
            return traits;
        }
        var loan = new Borrowed(on);
        boolean sound = false;
        try {
            loan.take(LONGEST_WAIT);
            Session session = loan.session();
            // Another caller may have asked meanwhile.
            SqlTraits now = session.classifier.classify(sql);
            if (now.isProvisional()) {
                Unjudged names = session.classifier.newUnjudged();
                names.note(now);
                session.judge(names);
            }
            sound = true;
            return session.classifier.classify(sql);
        } catch (SQLException e) {
            Replicas.LOG.log(Level.DEBUG, "The names in a statement could not be looked up.", e);
            return traits;
        } finally {
            if (sound) {
                loan.release();
            } else {
                loan.discard(false);
            }
        }
    }
}
