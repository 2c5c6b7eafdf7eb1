package dev.millpond.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.RedisServer;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RedisTest {
    @AutoClose
    private static final RedisServer server = RedisServer.start();

    private static Run load(String... args) {
        return Run.of(Run.with(new String[] {"load", "--url", server.url()}, args));
    }

    @Test
    void coroutinesShareThePoolsConnections() {
        assertThat(load().column(2)).containsExactly(2L, 10L);
    }

    @ParameterizedTest
    @ValueSource(strings = {"get kept", "PING", "OBJECT ENCODING kept"})
    void readsNeedNoPermission(String command) {
        assertThat(load("--query", command, "--pool-size=1").column(1)).containsExactly(1L);
    }

    @ParameterizedTest
    @ValueSource(strings = {"DEL kept", "flushall", "EVAL \"redis.call('del', 'kept')\" 0", "CONFIG SET maxmemory 1"})
    void anythingElseIsRefused(String command) {
        server.cli("SET", "kept", "yes");

        assertThat(load("--query", command).complaint()).contains("--allow-writes");
        assertThat(server.cli("GET", "kept")).contains("yes");
    }

    @Test
    void parametersFillWordsAndQuotesKeepThemWhole() {
        Run run = load(
                "--query=HSET user:? 'who is it?' ?",
                "--param=7",
                "--param=$1 and more",
                "--allow-writes",
                "--pool-size=1");

        assertThat(run.exit()).as(run.err()).isZero();
        assertThat(server.cli("HGET", "user:7", "who is it?")).contains("$1 and more");
    }

    @ParameterizedTest
    @ValueSource(strings = {"\"two words", "name:'two words'", "\"{\\\"a\\\": 1}\"", "'it''s'"})
    void quotesThatAreNotAroundAWholeWordAreRefused(String value) {
        assertThat(load("--query=SADD pieces " + value, "--allow-writes").mistake())
                .contains("around a whole word");
        assertThat(server.cli("EXISTS", "pieces")).isEqualTo("0");
    }

    @Test
    void aBadCommandIsOneLine() {
        assertThat(load("--query=FETCH x").complaint()).contains("no command named FETCH");
        assertThat(load("--query=GET").complaint()).contains("wrong number of arguments");
        assertThat(load("--query=GET ?").mistake()).contains("1 '?' but 0 --param");
    }

    @Test
    void theUrlGivesWhicheverOfUserAndPasswordIsMissing() {
        try (var locked = RedisServer.start("--user", "default", "off", "--user", "app", "on", ">hunter+2@", "+@all")) {
            String userOnly = locked.url().replace("//", "//app:@");
            String passwordOnly = locked.url().replace("//", "//:hunter+2%40@");

            assertThat(Run.in(Map.of(Workload.PASSWORD, "hunter+2@"), "", "load", "--url", userOnly)
                            .column(1))
                    .hasSize(2);
            assertThat(Run.of("load", "--url", passwordOnly, "--user=app").column(1))
                    .hasSize(2);
        }
    }

    @Test
    void aMissingPasswordSaysHowToGiveOne() {
        try (var locked = RedisServer.start("--user", "default", "on", ">hunter2", "+@all", "~*")) {
            assertThat(Run.of("load", "--url", locked.url()).complaint()).contains(Workload.PASSWORD);
        }
    }

    @Test
    void aServerWithOneConnectionLeftIsRefusedAndNotWaitedFor() {
        try (var full = RedisServer.start("--maxclients", "1")) {
            assertThat(Run.of("load", "--url", full.url()).complaint()).contains("maxclients is 1");
        }
    }

    @Test
    void aRunThatIsRefusedForItsSizeWritesNothing() {
        assertThat(load("--query=INCR refused", "--allow-writes", "--pool-size=2,1000000")
                        .complaint())
                .contains("A pool of 1000000 would leave");
        assertThat(server.cli("EXISTS", "refused")).isEqualTo("0");
    }

    @Test
    void theLargestPoolThatFitsIsRun() {
        // Eight, less two spare and the one that watches.
        try (var small = RedisServer.start("--maxclients", "8")) {
            assertThat(Run.of("load", "--url", small.url(), "--pool-size=5").column(1))
                    .containsExactly(5L);
        }
        try (var small = RedisServer.start("--maxclients", "8")) {
            assertThat(Run.of("size", "--url", small.url()).column(0)).endsWith(5L);
        }
    }

    @Test
    void aSweepLogsInAndStaysBelowMaxclients() {
        try (var small = RedisServer.start("--maxclients", "8", "--user", "app", "on", ">hunter2", "+@all", "~*")) {
            String[] size = {"size", "--url", small.url(), "--user=app"};

            Run run = Run.in(Map.of(Workload.PASSWORD, "hunter2"), "", size);

            assertThat(run.column(0)).startsWith(1L, 2L).allMatch(poolSize -> poolSize <= 5);
            assertThat(run.out()).contains("maxclients is 8", "The sweep stopped at");
            assertThat(small.cli("INFO", "stats")).contains("rejected_connections:0");
            assertThat(Run.in(Map.of(Workload.PASSWORD, "guess"), "", size).complaint())
                    .contains("WRONGPASS", Workload.PASSWORD);
        }
    }
}
