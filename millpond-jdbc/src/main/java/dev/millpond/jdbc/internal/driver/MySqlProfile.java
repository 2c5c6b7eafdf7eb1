package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Syntax;
import java.sql.SQLException;
import java.util.Map;
import java.util.Set;

/** What the two drivers for MySQL and MariaDB servers have in common. */
abstract class MySqlProfile extends Profile {
    /** Limits on connections. They share their states with rejections, but pass. */
    private static final Set<Integer> SERVER_FULL = Set.of(1040, 1203, 1226);
    /** Expired passwords, and accounts that are locked or blocked for failed logins. */
    private static final Set<Integer> ACCOUNT_BARRED = Set.of(1820, 1862, 3118, 3955, 3957, 4150, 4151);

    /** The server or the session is read-only, or the server has ended the session. */
    private static final Set<Integer> REPLICA_REFUSALS = Set.of(1290, 1792, 1836, 1874, 1927, 3032, 3169);

    MySqlProfile(String name) {
        super(name, Syntax.MYSQL);
    }

    @Override
    final boolean choosesSockets(String settings) {
        return super.choosesSockets(settings)
                || settings.contains("socksproxyhost")
                || settings.contains("localsocket=")
                || settings.contains("pipe=");
    }

    @Override
    final Map<String, String> laneProperties() {
        return Map.of("allowMultiQueries", "true");
    }

    @Override
    public final boolean isReplicasRefusal(SQLException failure) {
        return REPLICA_REFUSALS.contains(failure.getErrorCode());
    }

    @Override
    final boolean isRejection(SQLException failure) {
        int code = failure.getErrorCode();
        return !SERVER_FULL.contains(code) && (ACCOUNT_BARRED.contains(code) || super.isRejection(failure));
    }
}
