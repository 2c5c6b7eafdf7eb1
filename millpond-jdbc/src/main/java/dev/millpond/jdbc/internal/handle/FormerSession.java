package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Handover;
import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Loan;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** A replica's session that a connection has left for the primary, kept while its results and LOBs may be in use. */
final class FormerSession extends Loan<Session> {
    private final Session session;
    private final List<Statement> statements;

    FormerSession(Loan<Session> link, Session session, List<Statement> statements) {
        this.statements = statements;
        this.session = session;
        takeOver(link);
    }

    boolean holds(Session on) {
        return session == on && holds();
    }

    /** It is once the caller has the driver's own objects, which it may use until it closes the connection. */
    boolean isDirty() {
        return session.isDirty();
    }

    void release() {
        if (!holds()) {
            return;
        }
        try {
            for (Statement statement : statements) {
                session.dialect.close(statement);
            }
        } catch (SQLException | RuntimeException e) {
            session.spoil();
        }
        giveBack(Handover::tidy);
    }

    void discard() {
        discardResource();
    }
}
