package dev.millpond.jdbc.internal.handle;

import java.sql.CallableStatement;

/** The {@code CallableStatement} that a caller holds. */
final class CallableHandle extends ForwardingCallableStatement {
    CallableHandle(Link link, String sql, Recipe<CallableStatement> recipe) {
        super(link, sql, recipe);
        // Out parameters, like keys, are asked for after the call and need its session.
        returnsKeys = true;
    }
}
