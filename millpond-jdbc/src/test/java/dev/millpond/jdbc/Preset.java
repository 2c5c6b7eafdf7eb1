package dev.millpond.jdbc;

import java.sql.Connection;
import java.sql.SQLException;

/** Settings of a pool that decide how each borrowed connection starts, and the same on a raw connection. */
enum Preset {
    NONE,
    MANUAL_COMMIT,
    READ_ONLY,
    ELSEWHERE,
    INIT_SQL;

    void giveTo(MillpondDataSource pool, Playground ground) {
        switch (this) {
            case NONE -> {}
            case MANUAL_COMMIT -> {
                pool.setAutoCommit(false);
                pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
            }
            case READ_ONLY -> pool.setReadOnly(true);
            case ELSEWHERE -> pool.set(ground.driver.isMySqlFamily() ? "catalog" : "schema", ground.other);
            case INIT_SQL -> pool.setConnectionInitSql(initSql(ground));
        }
    }

    Connection giveTo(Connection raw, Playground ground) throws SQLException {
        // pgjdbc asks the server the first time only, which must not open a transaction.
        raw.getCatalog();
        switch (this) {
            case NONE -> {}
            case MANUAL_COMMIT -> {
                raw.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                raw.setAutoCommit(false);
            }
            case READ_ONLY -> raw.setReadOnly(true);
            case ELSEWHERE -> {
                if (ground.driver.isMySqlFamily()) {
                    raw.setCatalog(ground.other);
                } else {
                    raw.setSchema(ground.other);
                }
            }
            case INIT_SQL -> Db.execute(raw, initSql(ground));
        }
        return raw;
    }

    private static String initSql(Playground ground) {
        return switch (ground.driver) {
            case POSTGRESQL ->
                "SET search_path = " + ground.other + ", " + ground.home + "; SET lock_timeout = 7000;"
                        + " SET application_name = 'init'; SET default_transaction_isolation = 'repeatable read'";
            case MARIADB, MYSQL -> "SET @mark = 1, time_zone = '+03:00', sql_mode = 'STRICT_ALL_TABLES'";
            case H2, HSQLDB -> "SET SCHEMA " + ground.other;
            case SQLITE -> "PRAGMA cache_size = 55";
        };
    }
}
