package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.SessionReset;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How every session of a pool is set up, checked and cleaned. */
public record Options(
        String poolName,
        boolean autoCommit,
        boolean readOnly,
        @Nullable Integer isolation,
        @Nullable String catalog,
        @Nullable String schema,
        @Nullable String initSql,
        @Nullable String testQuery,
        Duration validationTimeout,
        SessionReset sessionReset,
        List<String> harmlessRoutines) {

    /** Not the init SQL, which may hold a secret. */
    @Override
    public String toString() {
        return "Options of " + poolName;
    }
}
