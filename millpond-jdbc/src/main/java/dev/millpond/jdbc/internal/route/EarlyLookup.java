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

    /** The traits of a text, which stay provisional if no session could tell, or its server lacks the latest DDL. */
    public static SqlTraits judge(Database on, String sql, SqlTraits traits) {
        return judge(on, sql, traits, false);
    }

    /** For a text that can run only on this server, whose own definitions are then the ones that count. */
    public static SqlTraits judgeFor(Database on, String sql, SqlTraits traits) {
        return judge(on, sql, traits, true);
    }

    private static SqlTraits judge(Database on, String sql, SqlTraits traits, boolean runsThere) {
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
                SqlTraits effects = session.judge(names);
                now = session.classifier.classify(sql);
                now = runsThere ? now.judged(effects) : now;
            }
            sound = true;
            return now;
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
