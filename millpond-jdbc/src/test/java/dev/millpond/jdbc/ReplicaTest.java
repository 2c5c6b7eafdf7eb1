package dev.millpond.jdbc;

import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.millpond.jdbc.Cluster.Mode;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ResourceLock;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The {@link ReplicaCases} on two clusters at once. They pause the replica, so each cluster has one at a time. */
class ReplicaTest {
    @Nested
    @ParameterizedClass
    @EnumSource(Mode.class)
    @Execution(CONCURRENT)
    @ResourceLock("PostgreSQL cluster")
    class OnPostgres extends ReplicaCases {
        private static Cluster servers;

        OnPostgres(Mode mode) {
            super(servers, Db.POSTGRESQL, mode);
        }

        @BeforeAll
        static void startServers() {
            servers = new Cluster(true, 1);
        }

        @AfterAll
        static void stopServers() {
            servers.close();
        }
    }

    @Nested
    @ParameterizedClass
    @CsvSource({"MARIADB, PLAIN", "MYSQL, PIPELINING"})
    @Execution(CONCURRENT)
    @ResourceLock("MySQL cluster")
    class OnMySql extends ReplicaCases {
        private static Cluster servers;

        OnMySql(Db db, Mode mode) {
            super(servers, db, mode);
        }

        @BeforeAll
        static void startServers() {
            servers = new Cluster(false, 1);
        }

        @AfterAll
        static void stopServers() {
            servers.close();
        }
    }
}
