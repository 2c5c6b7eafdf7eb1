package dev.millpond.testkit;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What a {@link MariaDbServer} does differently for MariaDB and for MySQL. */
enum MySqlFlavor {
    MARIADB {
        @Override
        void initialise(SqlServer server, String accounts) {
            Path file = server.write("accounts.sql", "FLUSH PRIVILEGES;\n" + accounts);
            server.runTool(with(
                    command("mariadb-install-db", server),
                    "--skip-test-db",
                    "--skip-name-resolve",
                    "--extra-file=" + file));
        }

        @Override
        List<String> server(SqlServer server) {
            return command("mariadbd", server);
        }

        private List<String> command(String program, SqlServer server) {
            return with(
                    storage(Host.program(program, "mariadb-server"), server),
                    "--debug-no-sync",
                    "--innodb-log-file-size=16M");
        }

        @Override
        String plainLoginOptions() {
            return "";
        }

        @Override
        List<String> replicationSettings() {
            return List.of("log_bin=binlog", "log_slave_updates", "log_bin_trust_function_creators");
        }

        @Override
        String follow(SqlServer primary) {
            return "CHANGE MASTER TO " + login("MASTER", primary) + ", MASTER_USE_GTID = slave_pos";
        }

        @Override
        String positionQuery() {
            return "SELECT @@gtid_binlog_pos";
        }

        @Override
        String awaitPosition() {
            return "SELECT MASTER_GTID_WAIT('%s', 1)";
        }
    },
    MYSQL {
        // That takes most of a minute under emulation, so it is done once and kept beside the program.
        @Override
        void initialise(SqlServer server, String accounts) {
            Path kept = Host.OTHER_SERVERS.orElseThrow().resolve("data-" + Integer.toHexString(accounts.hashCode()));
            synchronized (this) {
                if (!Files.exists(kept)) {
                    Path file = server.write("accounts.sql", accounts);
                    server.runTool(with(server(server), "--initialize-insecure", "--init-file=" + file));
                    // That file is the server's identity, which each copy must make for itself.
                    Unchecked.perform(() -> Files.delete(server.directory().resolve("data/auto.cnf")));
                    Path whole = kept.resolveSibling("copy-" + server.port());
                    copy(server.directory().resolve("data"), whole);
                    // Another JVM may have been quicker, and its copy is as good.
                    if (!whole.toFile().renameTo(kept.toFile())) {
                        Host.delete(whole);
                    }
                    return;
                }
            }
            copy(kept, server.directory().resolve("data"));
        }

        private void copy(Path from, Path to) {
            Host.run(from, List.of("cp", "-a", ".", to.toString()));
        }

        @Override
        List<String> server(SqlServer server) {
            return with(
                    storage(Host.program("mysqld", "mysql-server"), server),
                    "--innodb-redo-log-capacity=16M",
                    "--innodb-use-native-aio=0",
                    // Its log threads spin, which takes the processor from the tests.
                    "--innodb-log-writer-threads=0",
                    "--skip-log-bin",
                    "--mysqlx=0");
        }

        // Without TLS, the password of MySQL's default login travels under the server's public key.
        @Override
        String plainLoginOptions() {
            return "&allowPublicKeyRetrieval=true";
        }

        @Override
        List<String> replicationSettings() {
            return List.of(
                    "log_bin=binlog",
                    "sync_binlog=0",
                    "gtid_mode=ON",
                    "enforce_gtid_consistency",
                    "log_bin_trust_function_creators");
        }

        @Override
        String follow(SqlServer primary) {
            return "CHANGE REPLICATION SOURCE TO " + login("SOURCE", primary)
                    + ", SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1";
        }

        @Override
        String positionQuery() {
            return "SELECT @@gtid_executed";
        }

        @Override
        String awaitPosition() {
            return "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', 1)";
        }
    };

    static MySqlFlavor installed() {
        return Host.OTHER_SERVERS
                        .filter(directory -> Files.exists(directory.resolve("mysqld")))
                        .isPresent()
                ? MYSQL
                : MARIADB;
    }

    /** Makes the server's data directory, in which this SQL has run. */
    abstract void initialise(SqlServer server, String accounts);

    /** The server's program and its options for storage. */
    abstract List<String> server(SqlServer server);

    /** What either driver's URL needs to log in without TLS. */
    abstract String plainLoginOptions();

    abstract List<String> replicationSettings();

    /** The statement that points a replica at its primary. */
    abstract String follow(SqlServer primary);

    abstract String positionQuery();

    /** A query for a position, which waits a little and gives 0 if the replica has reached it. */
    abstract String awaitPosition();

    static List<String> storage(String program, SqlServer server) {
        return List.of(
                program,
                "--no-defaults",
                "--datadir=" + server.file("data"),
                "--tmpdir=" + server.directory(),
                "--innodb-flush-method=nosync",
                "--innodb-flush-log-at-trx-commit=2",
                "--innodb-doublewrite=0");
    }

    static String login(String word, SqlServer primary) {
        return "%1$s_HOST = '%2$s', %1$s_PORT = %3$d, %1$s_USER = '%4$s', %1$s_PASSWORD = '%5$s', %1$s_CONNECT_RETRY = 1"
                .formatted(word, primary.host(), primary.port(), primary.adminUser(), primary.adminPassword());
    }

    static List<String> with(List<String> command, String... more) {
        return Stream.concat(command.stream(), Stream.of(more)).toList();
    }
}
