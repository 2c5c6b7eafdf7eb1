package dev.millpond.testkit;

import java.util.List;
import java.util.Locale;

/** A throwaway PgBouncer in front of a {@link PostgresServer}, for that server's unprivileged user. */
public final class PgBouncer extends ServerProcess {
    /** How long a client keeps a server session. */
    public enum Mode {
        SESSION,
        TRANSACTION
    }

    private final PostgresServer postgres;
    private final Mode mode;

    private PgBouncer(PostgresServer postgres, Mode mode) {
        super("pgbouncer");
        this.postgres = postgres;
        this.mode = mode;
    }

    /** Starts a bouncer. Settings such as {@code "default_pool_size=1"} override the kit's. */
    public static PgBouncer start(PostgresServer postgres, Mode mode, String... settings) {
        var bouncer = new PgBouncer(postgres, mode);
        bouncer.launch(() -> bouncer.configure(settings));
        return bouncer;
    }

    /** In transaction mode this turns off named prepared statements, which PgBouncer before 1.21 cannot follow. */
    public String url() {
        return postgres.url(port()) + (mode == Mode.TRANSACTION ? "&prepareThreshold=0" : "");
    }

    private void configure(String... settings) {
        write("users.txt", "\"" + postgres.user() + "\" \"" + postgres.password() + "\"\n");
        write("pgbouncer.ini", """
                [databases]
                * = host=%1$s port=%2$d
                [pgbouncer]
                listen_addr = %1$s
                listen_port = %3$d
                unix_socket_dir =
                auth_type = scram-sha-256
                auth_file = users.txt
                pool_mode = %4$s
                max_client_conn = 600
                server_tls_sslmode = disable
                ignore_startup_parameters = extra_float_digits
                %5$s
                """.formatted(
                host(), postgres.port(), port(), mode.name().toLowerCase(Locale.ROOT), String.join("\n", settings)));
    }

    @Override
    List<String> command() {
        return List.of(Host.program("pgbouncer", "pgbouncer"), "pgbouncer.ini");
    }

    @Override
    String readyMessage() {
        return "process up";
    }

    /** It has no data to save, and its orderly shutdowns wait for clients. */
    @Override
    String stopSignal() {
        return "KILL";
    }
}
