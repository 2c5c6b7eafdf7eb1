package dev.millpond.pool;

import static dev.millpond.pool.PoolFixture.borrow;
import static dev.millpond.pool.PoolFixture.eventually;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.millpond.testkit.ChildJvm;
import dev.millpond.testkit.Trouble;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Pools of sockets to an echo server, each case in a JVM of its own. */
@Isolated
@EnabledOnOs(OS.LINUX)
class TroubledJvmTest {
    enum Case {
        BUSY_CARRIERS(Trouble.ONE_CARRIER),
        CARRIERS_TAKEN_DURING_AN_OPEN(Trouble.ONE_CARRIER),
        OPENS_THAT_TAKE_THE_CARRIERS(Trouble.ONE_CARRIER),
        PINNED_CALLER(Trouble.ONE_CARRIER),
        FULL_HEAP("-Xmx16m"),
        FULL_HEAP_AT_A_WAKE("-Xmx16m"),
        MANY_POOLS("-Xmx256m"),
        CLASS_LOADER("-Xmx256m");

        final String flag;

        Case(String flag) {
            this.flag = flag;
        }
    }

    private static int port;

    @ParameterizedTest
    @EnumSource
    void poolsCarryOn(Case trouble) throws Exception {
        assumeTrue(
                trouble != Case.FULL_HEAP_AT_A_WAKE || Runtime.version().feature() >= 25,
                "Older JDKs do not try again to schedule a virtual thread.");
        try (var server = new ServerSocket(0, 1000, InetAddress.getLoopbackAddress())) {
            Caller.start(() -> {
                while (true) {
                    Socket client = server.accept();
                    Caller.start(() -> echo(client));
                }
            });
            List<String> flags = List.of(trouble.flag, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1");
            ChildJvm.run(getClass(), flags, trouble.name(), String.valueOf(server.getLocalPort()));
        }
    }

    /** Late enough that the reply has to be waited for. */
    private static boolean echo(Socket client) throws IOException {
        try (client) {
            for (int value; (value = client.getInputStream().read()) >= 0; ) {
                LockSupport.parkNanos(200_000);
                client.getOutputStream().write(value);
            }
            return true;
        }
    }

    public static void main(String[] arguments) throws Exception {
        port = Integer.parseInt(arguments[1]);
        Callable<?> test = switch (Case.valueOf(arguments[0])) {
            case BUSY_CARRIERS -> TroubledJvmTest::busyCarriers;
            case CARRIERS_TAKEN_DURING_AN_OPEN -> TroubledJvmTest::carriersTakenDuringAnOpen;
            case OPENS_THAT_TAKE_THE_CARRIERS -> TroubledJvmTest::opensThatTakeTheCarriers;
            case PINNED_CALLER -> () -> Caller.start(() -> Pinned.SERVED).result();
            case FULL_HEAP -> TroubledJvmTest::fullHeap;
            case FULL_HEAP_AT_A_WAKE -> TroubledJvmTest::fullHeapAtAWake;
            case MANY_POOLS -> TroubledJvmTest::manyPools;
            case CLASS_LOADER -> TroubledJvmTest::classLoader;
        };
        assertThat(test.call()).isEqualTo(true);
    }

    private static WatchedSocket connect() throws IOException {
        var socket = new WatchedSocket();
        try {
            socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 10_000);
            assertThat(ask(socket, 1)).isTrue();
            return socket;
        } catch (IOException | Error e) {
            socket.close();
            throw e;
        }
    }

    private static boolean ask(WatchedSocket socket, int value) throws IOException {
        socket.getOutputStream().write(value);
        return socket.getInputStream().read() == (value & 0xff);
    }

    private static PoolBuilder<WatchedSocket> sockets(int size) {
        return Pool.builder(TroubledJvmTest::connect).maximumSize(size).check(socket -> ask(socket, 2));
    }

    /** Makes requests, some of which end in a clean-up or a discard. */
    private static boolean work(Pool<WatchedSocket> pool, int requests) throws Exception {
        for (int i = 0; i < requests; i++) {
            try (Lease<WatchedSocket> lease = pool.get()) {
                assertThat(ask(lease.value(), i)).isTrue();
                if (i % 10 == 3) {
                    lease.closeAfter(socket -> ask(socket, 3));
                } else if (i % 50 == 7) {
                    lease.discard();
                }
            }
        }
        return true;
    }

    private static boolean busyCarriers() throws Exception {
        try (Pool<WatchedSocket> pool = sockets(2).checkAfterIdle(ofMillis(100)).build()) {
            Caller.results(Caller.startMany(4, () -> work(pool, 20)));
            PoolFixture.awaitCold(pool);
            Trouble.takeCarriers();
            Caller.results(IntStream.range(0, 8)
                    .mapToObj(i -> Caller.start(false, () -> work(pool, 100)))
                    .toList());
            List<Lease<WatchedSocket>> all = borrow(pool, 2);
            assertThatThrownBy(() -> pool.get(ofSeconds(1))).isInstanceOf(PoolException.Timeout.class);
            WatchedSocket silent = all.getFirst().value();
            silent.setSoTimeout(50);
            assertThatThrownBy(silent.getInputStream()::read).isInstanceOf(SocketTimeoutException.class);
            all.forEach(Lease::close);
        }
        return true;
    }

    private static boolean carriersTakenDuringAnOpen() throws Exception {
        var began = new CountDownLatch(1);
        var taken = new CountDownLatch(1);
        Callable<WatchedSocket> opener = () -> {
            began.countDown();
            taken.await();
            return connect();
        };
        try (Pool<WatchedSocket> pool = Pool.builder(opener)
                .name("user@host")
                .maximumSize(1)
                .minimumIdle(1)
                .openTimeout(PoolFixture.FOREVER)
                .build()) {
            began.await();
            Trouble.takeCarriers();
            taken.countDown();
            return work(pool, 5);
        }
    }

    /** As the logins of a cold JVM do, with their class loading and password hashing. */
    private static boolean opensThatTakeTheCarriers() throws Exception {
        var attempts = new AtomicInteger();
        var began = new CountDownLatch(2);
        Callable<WatchedSocket> opener = () -> {
            attempts.incrementAndGet();
            began.countDown();
            began.await();
            for (long start = System.nanoTime(); PoolFixture.since(start).toMillis() < 1_000; ) {
                Thread.onSpinWait();
            }
            return connect();
        };
        try (Pool<WatchedSocket> pool = Pool.builder(opener)
                .maximumSize(2)
                .openTimeout(PoolFixture.FOREVER)
                .build()) {
            Caller.results(IntStream.range(0, 2)
                            .mapToObj(i -> Caller.start(false, pool::get))
                            .toList())
                    .forEach(Lease::close);
            assertThat(pool.stats().openFailures()).isZero();
            assertThat(attempts).hasValue(2);
        }
        return true;
    }

    /** Initialising a class pins its thread. */
    private static final class Pinned {
        static final boolean SERVED = serve();

        private static boolean serve() {
            // At 50 ms a request, as when each waits for the starved poller first, the caller's patience would run out.
            try (Pool<WatchedSocket> pool = sockets(1).build()) {
                work(pool, 50);
                long before = Trouble.descriptors();
                work(pool, 700);
                // The 14 sockets that were discarded must not wait for the poller to release them.
                assertThat(Trouble.descriptors() - before).isLessThan(8);
                return true;
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }
    }

    private static boolean fullHeap() throws Exception {
        try (Pool<WatchedSocket> pool = sockets(4).checkAfterIdle(ofMillis(1)).build()) {
            var stop = new AtomicBoolean();
            var errors = new AtomicInteger();
            var crossed = new AtomicInteger();
            work(pool, 20);
            Caller.start(() -> work(pool, 20)).result();
            // Platform threads: the JDK may lose a virtual thread, and its lease, that it has no memory to schedule.
            List<Caller<Boolean>> callers = IntStream.range(0, 6)
                    .mapToObj(i -> Caller.start(false, () -> persist(pool, stop, errors, crossed)))
                    .toList();
            for (int i = 0; i < 4; i++) {
                long before = pool.stats().borrows();
                eventually(() -> pool.stats().borrows() > before + 20);
                Trouble.fillHeap(120);
            }
            stop.set(true);
            Caller.results(callers);
            assertThat(errors).hasPositiveValue();
            assertThat(crossed).hasValue(0);
            List<Lease<WatchedSocket>> all = borrow(pool, 4);
            assertThatThrownBy(() -> pool.get(ofSeconds(1))).isInstanceOf(PoolException.Timeout.class);
            all.forEach(Lease::close);
            return work(pool, 20) && Caller.start(() -> work(pool, 20)).result();
        }
    }

    private static boolean fullHeapAtAWake() throws Exception {
        Pool.builder(Object::new).build().close();
        // The first round links the calls.
        for (boolean fills : new boolean[] {false, true}) {
            Thread sleeper = Thread.startVirtualThread(LockSupport::park);
            while (sleeper.getState() != Thread.State.WAITING) {
                LockSupport.parkNanos(1_000_000);
            }
            var full = new AtomicBoolean(!fills);
            Thread.ofPlatform().start(() -> {
                do {
                    LockSupport.parkNanos(1_000_000);
                } while (!full.get());
                LockSupport.unpark(sleeper);
            });
            if (fills) {
                Trouble.fillHeap(300, full);
            }
            assertThat(sleeper.join(ofSeconds(20))).isTrue();
        }
        return true;
    }

    private static boolean persist(
            Pool<WatchedSocket> pool, AtomicBoolean stop, AtomicInteger errors, AtomicInteger crossed)
            throws InterruptedException {
        for (int i = 0; !stop.get(); i++) {
            Lease<WatchedSocket> lease = null;
            try {
                lease = pool.get();
                crossed.addAndGet(ask(lease.value(), i) ? 0 : 1);
                if (i % 5 == 0) {
                    lease.closeAfter(socket -> ask(socket, 3));
                } else if (i % 23 == 0) {
                    lease.discard();
                }
                lease.close();
            } catch (OutOfMemoryError | IOException e) {
                errors.incrementAndGet();
                if (lease != null) {
                    lease.abandonResource();
                }
            }
        }
        return true;
    }

    private static boolean manyPools() throws Exception {
        int count = 300;
        try (Pool<WatchedSocket> first = sockets(1).build()) {
            work(first, 1);
        }
        // The JDK opens descriptors for good when a virtual thread first waits on a selector, which may not have
        // happened yet.
        try (Selector selector = Selector.open()) {
            Caller.start(() -> selector.select(1)).result();
        }
        long before = Trouble.descriptors();
        var pools = new ArrayList<Pool<WatchedSocket>>();
        while (pools.size() < count) {
            pools.add(sockets(1).build());
            work(pools.getLast(), 1);
        }
        for (Pool<WatchedSocket> pool : pools) {
            work(pool, 1);
        }
        assertThat(Trouble.descriptors() - before).isLessThan(count * 3 / 2);
        assertThat(Trouble.millpondThreads()).isBetween(1L, 30L);
        eventually(() -> Trouble.descriptors() - before < count + 10);
        pools.forEach(Pool::close);
        eventually(() -> Trouble.millpondThreads() == 0 && Trouble.descriptors() <= before);
        return true;
    }

    private static boolean classLoader() throws Exception {
        // An application that is undeployed while the pool's classes, and another pool, stay.
        WeakReference<ClassLoader> application = useFrom(new URLClassLoader(new URL[0]));
        try (Pool<WatchedSocket> other = sockets(1).build()) {
            eventually(() -> {
                work(other, 5);
                System.gc();
                return application.refersTo(null);
            });
        }
        // And one that brought the pool's classes with it.
        WeakReference<ClassLoader> bundle = runBundled();
        eventually(() -> {
            System.gc();
            return bundle.refersTo(null);
        });
        return true;
    }

    private static WeakReference<ClassLoader> useFrom(ClassLoader loader) {
        Caller.start(false, () -> {
                    Thread.currentThread().setContextClassLoader(loader);
                    return new Application(port).call();
                })
                .result();
        return new WeakReference<>(loader);
    }

    private static WeakReference<ClassLoader> runBundled() throws Exception {
        URL[] path = {
            Pool.class.getProtectionDomain().getCodeSource().getLocation(),
            Application.class.getProtectionDomain().getCodeSource().getLocation()
        };
        try (var loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader())) {
            Object application = loader.loadClass(Application.class.getName())
                    .getConstructor(int.class)
                    .newInstance(port);
            assertThat(((Callable<?>) application).call()).isEqualTo(true);
            // Its threads may still be loading classes.
            eventually(() -> Trouble.millpondThreads() == 0);
            return new WeakReference<>(loader);
        }
    }

    /** Uses nothing but the pool and the JDK. */
    public record Application(int port) implements Callable<Boolean> {
        @Override
        public Boolean call() throws Exception {
            Pool<WatchedSocket> pool = Pool.builder(this::open).build();
            try (Lease<WatchedSocket> lease = pool.get()) {
                lease.value().getOutputStream().write(2);
                return lease.value().getInputStream().read() == 2;
            } finally {
                pool.close(Duration.ZERO);
            }
        }

        private WatchedSocket open() throws IOException {
            var socket = new WatchedSocket();
            socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
            socket.getOutputStream().write(1);
            return socket.getInputStream().read() == 1 ? socket : null;
        }
    }
}
