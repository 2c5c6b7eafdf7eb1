package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;
import dev.millpond.jdbc.internal.socket.Sockets.DriverCall;
import java.lang.System.Logger.Level;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Objects;

/** Takes a session to an earlier catalog or schema and back, for a statement that has to stay there. */
public final class Detour {
    private Detour() {}

    /** Makes a statement as it would have been made under an earlier state, where the driver's statements differ by it. */
    public static <R> R createUnder(Session session, State earlier, DriverCall<R> create) throws SQLException {
        if (session.dialect.statementsKeepCatalog()) {
            return inDatabaseOf(session, earlier, create);
        }
        // SQL may have changed the schema, which no record shows.
        boolean moved = session.isDirty()
                || !Objects.equals(earlier.get(Setting.SCHEMA), session.state.actual.get(Setting.SCHEMA));
        return moved && session.dialect.statementsKeepSchema()
                ? callWith(session, Setting.SCHEMA, earlier, create)
                : create.call();
    }

    /**
     * Ties a statement to the catalog of an earlier state, where the driver's statements keep that of their first run. Returns
     * false if the server refuses to prepare such a text.
     */
    public static boolean prepareUnder(Session session, State earlier, PreparedStatement statement, boolean forBatches)
            throws SQLException {
        if (session.dialect.preparationOf(statement, forBatches) != Dialect.Preparation.PENDING) {
            return true;
        }
        return inDatabaseOf(session, earlier, () -> session.dialect.prepare(statement));
    }

    /** Runs a call in the MySQL database of an earlier state. */
    public static <R> R inDatabaseOf(Session session, State earlier, DriverCall<R> call) throws SQLException {
        return callWith(session, databaseSetting(session), earlier, call);
    }

    /** Both drivers for MySQL can be told to call a database a schema. Neither has a schema otherwise. */
    private static Setting<String> databaseSetting(Session session) throws SQLException {
        return session.raw.getSchema() == null ? Setting.CATALOG : Setting.SCHEMA;
    }

    private static <R> R callWith(Session session, Setting<String> place, State earlier, DriverCall<R> call)
            throws SQLException {
        session.residue.takeReport(null);
        try {
            String there = session.state.nameOf(place, earlier);
            String here = place.reader.read(session.raw);
            if (there == null || here == null || there.equals(here)) {
                return call.call();
            }
            place.writer.write(session.raw, there);
            try {
                return call.call();
            } finally {
                goBack(session, place, here);
            }
        } catch (Error e) {
            // The session may be in either place.
            session.spoil();
            close(session);
            throw e;
        } finally {
            session.dialect.cleaner().forgetChangeReport();
        }
    }

    /** A session that cannot go back is closed, since its next statement would run in the wrong place. */
    private static void goBack(Session session, Setting<String> place, String here) throws SQLException {
        try {
            place.writer.write(session.raw, here);
        } catch (SQLException | RuntimeException e) {
            close(session);
            throw e;
        }
    }

    private static void close(Session session) {
        try {
            session.close();
        } catch (SQLException unclean) {
            Database.LOG.log(Level.DEBUG, "A connection could not be rolled back.", unclean);
        }
    }
}
