package dev.millpond.jdbc;

import static dev.millpond.jdbc.Db.execute;
import static dev.millpond.jdbc.Db.query;
import static dev.millpond.jdbc.Sandbox.eventually;
import static dev.millpond.jdbc.Sandbox.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.millpond.testkit.FaultRelay;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;

/** The scenarios of docs/reliability.md. Each asks for the right outcome in terms that fit any pool. */
enum Outage {
    SLOW_LOGINS_WITH_A_CROWD_WAITING((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 10);
        relay.delayLogins(Duration.ofSeconds(2));
        relay.cutAll();
        List<Caller> crowd = Caller.crowd(1000, () -> Caller.mayFail(() -> pool.query("SELECT 1")));
        eventually(() -> crowd.stream().allMatch(caller -> caller.isParked() || !caller.thread.isAlive()));
        relay.delayLogins(Duration.ZERO);
        Caller.allSucceed(crowd);
        assertThat(pool.query("SELECT 7")).isEqualTo("7");
        assertThat(relay.acceptedFlows()).as("logins").isLessThanOrEqualTo(30);
    }),

    NEWCOMERS_BESIDE_A_WAITER((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        for (int i = 0; i < 30; i++) {
            var order = new CopyOnWriteArrayList<String>();
            Connection held = pool.borrow();
            Caller waiter = Caller.start(() -> {
                try (Connection unused = pool.borrow()) {
                    order.add("waiter");
                }
            });
            eventually(() -> pool.waiting() == 1);
            held.close();
            try (Connection unused = pool.borrow()) {
                order.add("newcomer");
            }
            waiter.succeeds();
            assertThat(order).containsExactly("waiter", "newcomer");
        }
    }),

    ONE_LOGIN_HANGS((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 1);
        relay.swallowLogins(1);
        relay.cutAll();
        Caller.mayFail(() -> pool.query("SELECT 1"));
        assertThat(pool.query("SELECT 7")).isEqualTo("7");
        eventually(() -> relay.openFlows() == 1);
    }),

    TWENTY_BORROWERS_AND_ONE_SECOND_LOGINS((box, kind) -> {
        FaultRelay relay = box.relay();
        relay.delayLogins(Duration.ofSeconds(1));
        AnyPool pool = kind.create(box, box.url(relay.port()), 20).withTimeout(Duration.ofSeconds(15));
        var all = new CountDownLatch(20);
        Caller.allSucceed(Caller.crowd(20, () -> {
            Connection held;
            try {
                held = pool.borrow();
            } finally {
                all.countDown();
            }
            try (held) {
                all.await();
            }
        }));
        assertThat(box.sessions()).hasSize(20);
    }),

    SERVER_STOPS_ANSWERING((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.create(box, box.url(relay.port()), 2)
                .withTimeout(Duration.ofMillis(500))
                .filled(2);
        relay.swallowLogins(1000);
        relay.freeze();
        idle();
        List<Caller> callers = Caller.crowd(10, () -> pool.borrow().close());
        Sandbox.within(Duration.ofSeconds(4), () -> callers.stream().noneMatch(caller -> caller.thread.isAlive()));
        for (Caller caller : callers) {
            assertThat(caller.failure()).isInstanceOf(SQLException.class);
        }
        relay.cutAll();
    }),

    FIREWALL_DROPS_IDLE_CONNECTIONS((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 10);
        relay.freeze();
        idle();
        Caller.start(() -> pool.query("SELECT 1")).succeeds();
        relay.cutAll();
    }),

    POOL_EXHAUSTED((box, kind) -> {
        AnyPool pool = kind.create(box, box.url(), 2)
                .withTimeout(Duration.ofMillis(500))
                .filled(2);
        var done = new CountDownLatch(1);
        var holding = new CountDownLatch(2);
        for (String name : List.of("report-job", "import-job")) {
            new Caller(Thread.ofVirtual().name(name), () -> {
                try (Connection held = pool.borrow()) {
                    query(held, "SELECT count(*) FROM item WHERE 'private' <> '' AND n = 424242");
                    holding.countDown();
                    done.await();
                }
            });
        }
        holding.await();
        Throwable timeout = catchThrowable(pool::borrow);
        done.countDown();
        assertThat(timeout)
                .hasMessageContainingAll("report-job", "import-job", "FROM item")
                .hasMessageNotContainingAny("private", "424242");
    }),

    EVERY_HOLDER_BORROWS_AGAIN((box, kind) -> {
        AnyPool pool = kind.create(box, box.url(box.server.port()), 4)
                .withTimeout(Duration.ofSeconds(5))
                .filled(4);
        var together = new CyclicBarrier(4);
        var served = new AtomicInteger();
        List<Caller> holders = Caller.crowd(4, () -> {
            try (Connection unused = pool.borrow()) {
                together.await();
                pool.borrow().close();
                served.incrementAndGet();
            }
        });
        Sandbox.within(Duration.ofSeconds(20), () -> holders.stream().noneMatch(holder -> holder.thread.isAlive()));
        assertThat(served).hasValue(3);
        for (Caller holder : holders) {
            assertThat(Objects.toString(holder.failure(), "Deadlock")).contains("Deadlock");
        }
    }),

    PASSWORD_ROTATED((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 2);
        box.admin(box.pick("ALTER ROLE $box PASSWORD 'rotated'", "ALTER USER $box IDENTIFIED BY 'rotated'"));
        box.killSessions();
        eventually(() -> relay.acceptedFlows() - relay.openFlows() >= 2);
        long start = System.nanoTime();
        for (int i = 0; i < 200; i++) {
            Throwable failure = catchThrowable(() -> pool.query("SELECT 1"));
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(Duration.ofSeconds(20));
            if (i >= 2) {
                assertThat(failure).hasMessageContaining(box.pick("password authentication failed", "Access denied"));
            }
        }
        assertThat(relay.acceptedFlows()).as("logins").isLessThan(60);
        pool.setPassword("rotated");
        eventually(() -> catchThrowable(() -> pool.query("SELECT 1")) == null);
    }),

    SESSIONS_KILLED_JUST_AFTER_USE((box, kind) -> {
        AnyPool pool = kind.start(box, 3);
        pool.query("SELECT 1");
        box.killSessions();
        assertThat(pool.query("SELECT 7")).isEqualTo("7");
        eventually(() -> box.sessions().size() == 3);
    }),

    HELD_CONNECTION_KILLED_BETWEEN_TRANSACTIONS((box, kind) -> {
        String other = box.otherSchema();
        try (Connection held = kind.start(box, 1).borrow()) {
            box.setSchema(held, other);
            held.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            held.setAutoCommit(false);
            query(held, "SELECT 1");
            held.commit();
            box.killSessions();
            assertThat(box.currentSchema(held)).isEqualTo(other);
            assertThat(query(held, box.isolationQuery())).isEqualToIgnoringCase("serializable");
            execute(held, "INSERT INTO " + box.name + ".item (n) VALUES (1)");
            assertThat(box.items()).isEmpty();
        }
    }),

    SESSION_KILLED_INSIDE_A_TRANSACTION((box, kind) -> {
        Connection held = kind.start(box, 1).borrow();
        held.setAutoCommit(false);
        execute(held, insert(1));
        box.killSessions();
        assertThatThrownBy(() -> execute(held, insert(2))).isInstanceOf(SQLException.class);
        assertThatThrownBy(held::commit).isInstanceOf(SQLException.class);
        assertThat(box.items()).isEmpty();
        Caller.mayFail(held::close);
    }),

    SESSION_KILLED_HOLDING_A_LOCK_OR_AN_INSERT_ID((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        for (List<String> calls : List.of(
                List.of(takeLock(box), insert(1)),
                List.of(insert(2), box.pick("SELECT lastval()", "SELECT LAST_INSERT_ID()")))) {
            Connection held = pool.borrow();
            execute(held, calls.getFirst());
            box.killSessions();
            assertThatThrownBy(() -> execute(held, calls.getLast())).isInstanceOf(SQLException.class);
            Caller.mayFail(held::close);
        }
    }),

    REPLY_TO_A_WRITE_LOST((box, kind) -> {
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 1);
        relay.cutAfter("INSERT");
        Throwable failure = catchThrowable(() -> pool.execute(insert(1)));
        assertThat(box.items()).containsExactly(1L);
        assertThat(failure).isInstanceOf(SQLException.class);
    }),

    QUERY_TIMES_OUT((box, kind) -> {
        try (Connection held = kind.start(box, 1).borrow();
                Statement statement = held.createStatement()) {
            long session = box.sessionId(held);
            held.setAutoCommit(false);
            statement.setQueryTimeout(1);
            // MySQL answers the cancel of a bare SLEEP with a row.
            String slow = box.pick(box.slowQuery(), "SELECT 1 FROM information_schema.engines WHERE SLEEP(60)");
            assertThatThrownBy(() -> statement.execute(slow)).isInstanceOf(SQLException.class);
            held.rollback();
            assertThat(box.sessionId(held)).isEqualTo(session);
        }
    }),

    CALLER_INTERRUPTED((box, kind) -> {
        AnyPool pool = kind.start(box, 3);
        List<Long> before = box.sessions();
        Caller caller = Caller.start(() -> pool.query(box.slowQuery()));
        eventually(() -> box.slowQueries() == 1);
        caller.thread.interrupt();
        assertThat(caller.failure()).isInstanceOf(SQLException.class);
        assertThat(caller.endedInterrupted()).isTrue();
        Sandbox.within(Duration.ofSeconds(15), () -> box.slowQueries() == 0);
        before.removeAll(box.sessions());
        assertThat(before).as("sessions lost").hasSizeLessThanOrEqualTo(1);
    }),

    STORM_OF_CANCELLATIONS((box, kind) -> {
        AnyPool pool = kind.start(box, 5);
        for (int round = 0; round < 20; round++) {
            List<Caller> callers = Caller.crowd(25, () -> pool.query(box.slowQuery()));
            eventually(() -> pool.waiting() == 20 && box.slowQueries() >= 5);
            callers.forEach(caller -> caller.thread.interrupt());
            for (Caller caller : callers) {
                assertThat(caller.failure()).isInstanceOf(SQLException.class);
            }
            // MariaDB's cancel is a login of its own, and the server takes a moment to forget it.
            assertThat(box.sessions()).hasSizeLessThanOrEqualTo(8);
        }
        assertThat(pool.query("SELECT 7")).isEqualTo("7");
    }),

    POOL_CLOSED_DURING_A_QUERY((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        Caller caller = Caller.start(() -> pool.query(box.slowQuery()));
        eventually(() -> box.slowQueries() == 1);
        pool.close();
        Sandbox.within(Duration.ofSeconds(15), () -> box.sessions().isEmpty());
        assertThat(caller.failure()).isInstanceOf(SQLException.class);
    }),

    SETTING_CHANGED_IN_SQL((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        pool.execute(box.pick(
                "SET statement_timeout = 7000", "SET max_statement_time = 7", "SET max_execution_time = 7000"));
        assertThat(pool.query(box.pick(
                        "SHOW statement_timeout", "SELECT @@max_statement_time", "SELECT @@max_execution_time")))
                .startsWith("0");
    }),

    SCHEMA_CHANGED_THROUGH_JDBC((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        try (Connection first = pool.borrow()) {
            box.setSchema(first, box.otherSchema());
        }
        try (Connection second = pool.borrow()) {
            assertThat(box.currentSchema(second)).isEqualTo(box.name);
        }
    }),

    LOCK_LEFT_HELD((box, kind) -> {
        kind.start(box, 1).execute(takeLock(box));
        String free =
                box.pick("SELECT pg_try_advisory_xact_lock(hashtext('$box'))::int", "SELECT IS_FREE_LOCK('$box')");
        Sandbox.within(Duration.ofSeconds(15), () -> box.numbers(free).getFirst() == 1);
    }),

    TRANSACTION_BEGUN_IN_SQL_AND_LEFT_OPEN((box, kind) -> {
        AnyPool pool = kind.start(box, 1);
        try (Connection first = pool.borrow()) {
            execute(first, "BEGIN");
            execute(first, insert(1));
        }
        pool.execute(insert(2));
        assertThat(box.items()).containsExactly(2L);
    }),

    PRIMARY_TURNS_READ_ONLY(true, (box, kind) -> {
        Sandbox successor = box.own(box.twinOn(box.db.server()));
        FaultRelay relay = box.relay();
        AnyPool pool = kind.start(box, relay.port(), 5);
        box.setServerReadOnly(true);
        relay.switchTo(successor.server);
        var refusals = new ArrayList<Throwable>();
        for (int i = 0; i < 10; i++) {
            refusals.add(catchThrowable(() -> pool.execute(insert(1))));
        }
        assertThat(successor.items()).as("writes, after " + refusals).hasSize(9);
    }),

    SERVER_RESTARTS_UNDER_A_HELD_CONNECTION(true, (box, kind) -> {
        try (Connection held = kind.start(box, 2).borrow()) {
            execute(held, insert(1));
            box.server.restart();
            execute(held, insert(2));
        }
        assertThat(box.items()).containsExactly(1L, 2L);
    });

    private interface Script {
        void run(Sandbox box, AnyPool.Kind kind) throws Exception;
    }

    private final boolean needsOwnServer;

    @SuppressWarnings("ImmutableEnumChecker") // The lambdas capture nothing.
    private final Script script;

    Outage(Script script) {
        this(false, script);
    }

    Outage(boolean needsOwnServer, Script script) {
        this.needsOwnServer = needsOwnServer;
        this.script = script;
    }

    /** Returns only if the pool gets through. */
    void run(Db db, AnyPool.Kind kind) throws Exception {
        try (Sandbox box = needsOwnServer ? Sandbox.withOwnServer(db) : new Sandbox(db)) {
            script.run(box, kind);
        }
    }

    private static String takeLock(Sandbox box) {
        return box.pick("SELECT pg_advisory_lock(hashtext(current_user))", "SELECT GET_LOCK(DATABASE(), 0)");
    }

    /** Both pools trust a connection that was used in the last half second. */
    private static void idle() throws InterruptedException {
        Thread.sleep(1_500);
    }
}
