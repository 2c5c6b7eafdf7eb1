package dev.millpond.jdbc;

/** What stands between the pool and a driver. */
enum Way {
    DIRECT,
    /** With the options that tuning guides recommend. */
    TUNED,
    OWN_DATA_SOURCE,
    P6SPY,
    OPEN_TELEMETRY,
    AWS_WRAPPER;

    String url(Db db, String url) {
        return switch (this) {
            case DIRECT, OWN_DATA_SOURCE -> url;
            case TUNED ->
                url
                        + switch (db) {
                            case POSTGRESQL -> "&reWriteBatchedInserts=true&prepareThreshold=1";
                            case MARIADB -> "&useServerPrepStmts=true&cachePrepStmts=true&allowMultiQueries=true";
                            default ->
                                "&useServerPrepStmts=true&cachePrepStmts=true&prepStmtCacheSize=250"
                                        + "&prepStmtCacheSqlLimit=2048&useLocalSessionState=true"
                                        + "&rewriteBatchedStatements=true&cacheResultSetMetadata=true"
                                        + "&cacheServerConfiguration=true&elideSetAutoCommits=true"
                                        + "&maintainTimeStats=false&allowMultiQueries=true";
                        };
            case P6SPY -> url.replace("jdbc:", "jdbc:p6spy:");
            case OPEN_TELEMETRY -> url.replace("jdbc:", "jdbc:otel:");
            case AWS_WRAPPER -> url.replace("jdbc:", "jdbc:aws-wrapper:") + "&wrapperPlugins=failover2";
        };
    }
}
