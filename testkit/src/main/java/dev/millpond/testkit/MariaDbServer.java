package dev.millpond.testkit;

import java.nio.file.Path;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A throwaway MariaDB, with URLs for MariaDB's driver and for MySQL's. It never syncs to disk, yet commits survive
 * {@link #kill}. The unprivileged user may also create databases whose names start with {@code millpond}. Where
 * {@code MILLPOND_SERVERS} holds a {@code mysqld}, a real MySQL {@linkplain #isMySql takes its place}.
 *
 * {@snippet :
 * try (var server = MariaDbServer.start("max_connections=20")) {
 *     DriverManager.getConnection(server.mysqlUrl(), server.user(), server.password()).close();
 * }
 * }
 */
public final class MariaDbServer extends SqlServer {
    private static final int NO_SUCH_THREAD = 1094;
    private static final MySqlFlavor FLAVOR = MySqlFlavor.installed();
    private static @Nullable MariaDbServer shared;

    private final List<String> settings;

    private MariaDbServer(List<String> settings) {
        super(isMySql() ? "mysql" : "mariadb");
        this.settings = settings;
    }

    /** Whether the servers of this JVM are really MySQL. */
    public static boolean isMySql() {
        return FLAVOR == MySqlFlavor.MYSQL;
    }

    /** The JVM's common server, started on first use. Do not stop, close or reconfigure it. */
    public static synchronized MariaDbServer shared() {
        if (shared == null) {
            shared = start();
        }
        return shared;
    }

    /** Starts a private server. Settings such as {@code "max_connections=20"} override the kit's. */
    public static MariaDbServer start(String... settings) {
        var server = new MariaDbServer(List.of(settings));
        server.launch(server::initialise);
        return server;
    }

    /** As {@link #start}, with a binary log and transaction ids, so that it can have replicas. */
    public static MariaDbServer startPrimary(String... settings) {
        return start(Stream.concat(FLAVOR.replicationSettings().stream(), Stream.of(settings))
                .toArray(String[]::new));
    }

    /** Starts a read-only server that follows this {@linkplain #startPrimary primary} from its first transaction. */
    public MariaDbServer startReplica() {
        MariaDbServer replica =
                start(Stream.concat(settings.stream(), Stream.of("read_only")).toArray(String[]::new));
        replica.execute(FLAVOR.follow(this), "START REPLICA");
        return replica;
    }

    /** Waits until this replica has applied all that the primary has committed so far. */
    public void catchUpWith(MariaDbServer primary) {
        String wait = FLAVOR.awaitPosition().formatted(primary.queryText(FLAVOR.positionQuery()));
        Unchecked.await("the replica to catch up", () -> queryLong(wait) == 0);
    }

    /** Makes this replica go on receiving what the primary commits, but apply none of it, or apply it again. */
    public void setReplayPaused(boolean paused) {
        execute((paused ? "STOP" : "START") + " REPLICA SQL_THREAD");
    }

    /** Makes this replica a primary that takes writes. */
    public void promote() {
        execute("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF");
    }

    @Override
    public String url(int port) {
        return base("mariadb", port) + "?sslMode=disable" + FLAVOR.plainLoginOptions();
    }

    @Override
    public String tlsUrl(int port) {
        return base("mariadb", port) + "?sslMode=verify-full&serverSslCert=" + Tls.caCertificate();
    }

    public String mysqlUrl() {
        return mysqlUrl(port());
    }

    public String mysqlUrl(FaultRelay relay) {
        return mysqlUrl(relay.port());
    }

    /** As {@link #url(int)}, for MySQL's driver. */
    public String mysqlUrl(int port) {
        return base("mysql", port) + "?sslMode=DISABLED" + FLAVOR.plainLoginOptions();
    }

    public String mysqlTlsUrl() {
        return mysqlTlsUrl(port());
    }

    /** As {@link #tlsUrl(int)}, for MySQL's driver. */
    public String mysqlTlsUrl(int port) {
        return base("mysql", port) + "?sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreType=PKCS12"
                + "&trustCertificateKeyStoreUrl=file:" + Tls.trustStore()
                + "&trustCertificateKeyStorePassword=" + Tls.STORE_PASSWORD;
    }

    @Override
    public Path unixSocket() {
        return directory().resolve("mariadb.sock");
    }

    private String base(String scheme, int port) {
        return "jdbc:" + scheme + "://" + host() + ":" + port + "/" + DATABASE;
    }

    private void initialise() {
        installCertificates();
        FLAVOR.initialise(this, """
                CREATE DATABASE %1$s CHARACTER SET utf8mb4;
                CREATE USER %2$s IDENTIFIED BY '%3$s', %4$s IDENTIFIED BY '%5$s';
                GRANT ALL ON *.* TO %2$s WITH GRANT OPTION;
                GRANT ALL ON `%1$s%%`.* TO %4$s;
                """.formatted(DATABASE, adminUser(), adminPassword(), user(), password()));
    }

    @Override
    List<String> command() {
        var line = new ArrayList<>(FLAVOR.server(this));
        Stream<String> defaults = Stream.of(
                "bind_address=" + host(),
                "port=" + port(),
                "server_id=" + port(),
                "socket=" + unixSocket(),
                "skip_name_resolve",
                "max_connections=600",
                "back_log=1024",
                "character_set_server=utf8mb4",
                "ssl_cert=" + file("server.crt"),
                "ssl_key=" + file("server.key"));
        Stream.concat(defaults, settings.stream()).forEach(setting -> line.add("--" + setting));
        return line;
    }

    @Override
    String readyMessage() {
        return "ready for connections";
    }

    @Override
    String sessionIdQuery() {
        return "SELECT CONNECTION_ID()";
    }

    @Override
    String sessionsQuery() {
        return "SELECT id FROM information_schema.processlist WHERE user NOT IN ('" + adminUser()
                + "', 'system user', 'event_scheduler', 'unauthenticated user')";
    }

    @Override
    void terminate(Statement admin, long sessionId) throws SQLException {
        try {
            admin.execute("KILL " + sessionId);
        } catch (SQLException e) {
            if (e.getErrorCode() != NO_SUCH_THREAD) {
                throw e;
            }
        }
    }
}
