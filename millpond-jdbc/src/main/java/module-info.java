import org.jspecify.annotations.NullMarked;

/** A JDBC {@code DataSource} with safe reconnect, clean sessions and pipelined reads. */
@NullMarked
@SuppressWarnings("requires-automatic")
module dev.millpond.jdbc {
    requires transitive dev.millpond.pool;
    requires transitive java.sql;
    requires java.naming;
    requires static jdk.jfr;
    requires static org.jspecify;
    requires static org.mariadb.jdbc;
    requires static org.postgresql.jdbc;
    requires static mysql.connector.j;

    exports dev.millpond.jdbc;

    // Drivers create these socket factories by name.
    opens dev.millpond.jdbc.internal.socket;
}
