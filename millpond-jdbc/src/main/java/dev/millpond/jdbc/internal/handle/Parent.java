package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.session.Session;
import dev.millpond.pool.Loan;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a connection's open statements and metadata results. Most connections have one open at a time, which costs a
 * plain store; the rest are in a list under the monitor. Two threads that race on one connection cannot corrupt the list.
 * At worst one statement is missed, which is dead to its caller all the same and is closed with its session.
 */
@SuppressWarnings("ReferenceEquality") // Nodes of a list.
abstract class Parent extends Loan<Session> {
    private @Nullable Child only;
    private @Nullable Child others;
    /** How many children need the session: for open results, or for a parameter that cannot be bound twice. */
    int holdingChildren;

    final void adopt(Child child) {
        if (only == null) {
            only = child;
        } else {
            link(child);
        }
    }

    final void forget(Child child) {
        if (only == child) {
            only = null;
        } else {
            unlink(child);
        }
    }

    /** One of the children, or null if there are none. */
    final @Nullable Child anyChild() {
        Child child = only;
        return child != null ? child : others;
    }

    final void forEachChild(Call<Child> action) throws SQLException {
        if (only instanceof Child child) {
            action.run(child);
        }
        for (Child child = others; child != null; child = child.next) {
            action.run(child);
        }
    }

    private synchronized void link(Child child) {
        child.next = others;
        if (others != null) {
            others.previous = child;
        }
        others = child;
    }

    private synchronized void unlink(Child child) {
        if (child.previous != null) {
            child.previous.next = child.next;
        } else if (others == child) {
            others = child.next;
        }
        if (child.next != null) {
            child.next.previous = child.previous;
        }
        child.next = null;
        child.previous = null;
    }
}
