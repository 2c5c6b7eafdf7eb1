package dev.millpond.redis;

import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolStats;
import java.io.File;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** What {@link TroubleTest} runs in JVMs of their own, with two carriers. Each ends with status 0 if all is well. */
public final class Trouble {
    private static final int EXCLUSIVE = 4;

    private static volatile boolean stopped;
    private static volatile boolean hogging;
    private static volatile String wrong;
    private static volatile Throwable lastFailure;

    @SuppressWarnings("unused") // Holds the heap full.
    private static volatile Object ballast;

    private static volatile Runnable whilePinned;

    private Trouble() {}

    public static void main(String[] args) {
        try {
            String url = args[1];
            switch (args[0]) {
                case "busyCarriers" -> busyCarriers(url);
                case "pinnedCarriers" -> pinnedCarriers(url);
                case "lastCarrierTaken" -> lastCarrierTaken(url);
                case "fullHeap" -> fullHeap(url);
                case "fullHeapAtDiscard" -> fullHeapAtDiscard(url);
                case "stackOverflows" -> stackOverflows(url);
                case "idleClients" -> idleClients(url);
                case "classLoader" -> classLoader(url);
                default -> throw new IllegalArgumentException(args[0]);
            }
            check(wrong == null, wrong);
            System.exit(0);
        } catch (Throwable failure) {
            if (lastFailure != null) {
                failure.addSuppressed(lastFailure);
            }
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static MillpondRedisBuilder client(String url) {
        return MillpondRedis.builder().uri(url).maximumSize(EXCLUSIVE).timeout(Duration.ofSeconds(20));
    }

    private static void check(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    private static void await(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + Duration.ofSeconds(40).toNanos();
        while (!condition.getAsBoolean()) {
            check(System.nanoTime() - deadline < 0, "Gave up waiting for " + what);
            LockSupport.parkNanos(5_000_000);
        }
    }

    private static void expect(String text, Object reply) {
        if (!text.equals(reply)) {
            wrong = "A caller got another's reply";
        }
    }

    /** An echo on a shared connection or, for every fourth caller, on an exclusive one. */
    private static void echo(MillpondRedis redis, int caller, String text) {
        if (caller % 4 < 3) {
            expect(text, redis.echo(text));
        } else {
            try (var jedis = redis.borrow()) {
                expect(text, jedis.echo(text));
            }
        }
    }

    /** Callers that go on whatever is thrown, and count their successes. */
    private static final class Callers {
        volatile boolean dismissed;

        private final AtomicLongArray served;
        private final List<Thread> threads;

        Callers(Thread.Builder builder, int count, IntConsumer step) {
            served = new AtomicLongArray(count);
            threads = IntStream.range(0, count)
                    .mapToObj(caller -> builder.start(() -> loop(caller, step)))
                    .toList();
        }

        @SuppressWarnings("StaticAssignmentOfThrowable") // For the report, if the scenario fails.
        private void loop(int caller, IntConsumer step) {
            while (!stopped && !dismissed) {
                try {
                    step.accept(caller);
                    served.incrementAndGet(caller);
                } catch (JedisConnectionException | Error expected) {
                    lastFailure = expected;
                }
            }
        }

        static Callers echoing(Thread.Builder builder, int count, MillpondRedis redis) {
            return new Callers(builder, count, caller -> echo(redis, caller, Long.toString(System.nanoTime())));
        }

        void awaitProgress() {
            for (int i = 0; i < served.length(); i++) {
                int caller = i;
                long before = served.get(caller);
                Thread thread = threads.get(caller);
                try {
                    await("caller " + thread, () -> served.get(caller) > before + 5);
                } catch (AssertionError e) {
                    throw new AssertionError(thread.getState() + " at " + List.of(thread.getStackTrace()), e);
                }
            }
        }

        void awaitEnd() {
            await("the callers to end", () -> threads.stream().noneMatch(Thread::isAlive));
        }
    }

    private static void hog(int carriers) throws InterruptedException {
        hogging = true;
        var running = new CountDownLatch(carriers);
        for (int i = 0; i < carriers; i++) {
            Thread.startVirtualThread(() -> {
                running.countDown();
                while (hogging) {
                    Thread.onSpinWait();
                }
            });
        }
        running.await();
    }

    private static void fullHeapAtDiscard(String url) {
        try (var redis = client(url).maximumSize(1).build()) {
            redis.borrow().discard(); // Linking the call needs heap too.
            long id;
            try (var jedis = redis.borrow()) {
                id = jedis.clientId();
                try {
                    exhaustHeap();
                    jedis.discard();
                } catch (OutOfMemoryError e) {
                    // The call may fail, as long as the connection is not lent again.
                } finally {
                    ballast = null;
                }
            }
            try (var jedis = redis.borrow()) {
                check(jedis.clientId() != id, "A discarded connection was lent again");
            }
        }
    }

    private static void exhaustHeap() {
        for (int length = 1 << 16; length > 0; ) {
            try {
                var link = new Object[length];
                link[0] = ballast;
                ballast = link;
            } catch (OutOfMemoryError e) {
                length /= 2;
            }
        }
    }

    private static void busyCarriers(String url) throws InterruptedException {
        try (var redis = client(url).build();
                var unused = client(url).build();
                var hasty = client(url).timeout(Duration.ofMillis(300)).build()) {
            // They are caught holding whatever virtual callers and lanes can hold of the shared connections.
            var virtual = new Callers(Thread.ofVirtual(), 300, caller -> echo(redis, 0, "virtual" + caller));
            virtual.awaitProgress();
            hog(2);
            var warm = Callers.echoing(Thread.ofPlatform(), 8, redis);
            var cold = Callers.echoing(Thread.ofPlatform(), 8, unused);
            warm.awaitProgress();
            cold.awaitProgress();
            stopped = true;
            warm.awaitEnd();
            cold.awaitEnd();

            redis.executeCommand(CommandKindTest.raw("CLIENT PAUSE 60000 WRITE"));
            var timedOut = new CountDownLatch(12);
            for (int i = 0; i < 12; i++) {
                Thread.ofPlatform().start(() -> {
                    try {
                        hasty.incr("counter");
                    } catch (JedisConnectionException e) {
                        timedOut.countDown();
                    }
                });
            }
            await("timeouts", () -> timedOut.getCount() == 0);
            hogging = false;
            virtual.awaitEnd();
        }
    }

    /** A class's initializer pins its thread on every version of Java. */
    private static final class Pin {
        static {
            whilePinned.run();
        }

        static void run() {}
    }

    private static void pinnedCarriers(String url) throws InterruptedException {
        try (var redis = client(url).build()) {
            pauseWritesWithCompany(redis);
            hog(1);
            whilePinned = () -> IntStream.range(0, 100).forEach(i -> echo(redis, i, "pinned" + i));
            var served = new CountDownLatch(1);
            Thread.startVirtualThread(() -> {
                Pin.run();
                served.countDown();
            });
            await("the pinned caller", () -> served.getCount() == 0);
            hogging = false;
            redis.executeCommand(CommandKindTest.raw("CLIENT UNPAUSE"));
        }
    }

    /** The carrier that sent a pinned caller's write is gone by the time of the reply. */
    private static void lastCarrierTaken(String url) throws InterruptedException {
        try (var redis = client(url).build();
                var admin = client(url).build()) {
            pauseWritesWithCompany(redis);
            var served = new CountDownLatch(1);
            whilePinned = () -> {
                expect("OK", redis.set("pinned", "sent while a carrier was free"));
                try (var cold = client(url).build()) {
                    IntStream.range(0, 100).forEach(i -> echo(cold, i, "alone" + i));
                }
                served.countDown();
            };
            Thread.startVirtualThread(() -> Pin.run());
            awaitBlocked(admin, 3);
            hog(1);
            admin.executeCommand(CommandKindTest.raw("CLIENT UNPAUSE"));
            await("the pinned caller", () -> served.getCount() == 0);
            hogging = false;
        }
    }

    private static void awaitBlocked(MillpondRedis redis, int clients) {
        await(clients + " blocked clients", () -> redis.info("clients").contains("blocked_clients:" + clients));
    }

    /** Two stuck callers are company, so that the next one has to queue. */
    private static void pauseWritesWithCompany(MillpondRedis redis) {
        redis.executeCommand(CommandKindTest.raw("CLIENT PAUSE 60000 WRITE"));
        for (int i = 0; i < 2; i++) {
            Thread.ofPlatform().daemon().start(() -> redis.incr("counter"));
        }
        awaitBlocked(redis, 2);
    }

    private static void fullHeap(String url) {
        try (var redis = client(url).timeout(Duration.ofSeconds(1)).build()) {
            var platform = Callers.echoing(Thread.ofPlatform(), 8, redis);
            for (int round = 0; round <= 4; round++) {
                // The JDK may lose any virtual thread to a full heap, so each round has new ones that borrow nothing.
                var virtual = new Callers(Thread.ofVirtual(), 20, caller -> echo(redis, 0, "virtual" + caller));
                virtual.awaitProgress();
                platform.awaitProgress();
                if (round < 4) {
                    fillHeap();
                }
                virtual.dismissed = true;
            }
            stopped = true;
            platform.awaitEnd();
            checkFullSize(redis);
        }
    }

    private static void fillHeap() {
        for (int size = 1 << 16; size > 0; size /= 16) {
            try {
                while (true) {
                    var block = new Object[size];
                    block[0] = ballast;
                    ballast = block;
                }
            } catch (OutOfMemoryError full) {
                // Smaller blocks may still fit.
            }
        }
        LockSupport.parkNanos(30_000_000);
        ballast = null;
    }

    private static void checkFullSize(MillpondRedis redis) {
        Stream.generate(redis::borrow).limit(EXCLUSIVE).toList().forEach(BorrowedJedis::close);
    }

    private static void stackOverflows(String url) throws InterruptedException {
        try (var redis = client(url).build()) {
            List<IntConsumer> steps = List.of(
                    depth -> echo(redis, 0, Integer.toString(depth)),
                    depth -> echo(redis, 3, Integer.toString(depth)),
                    depth -> {
                        try (var transaction = redis.multi()) {
                            transaction.eval("return ARGV[1]", 0, Integer.toString(depth));
                            expect(Integer.toString(depth), transaction.exec().getFirst());
                        }
                    });
            steps.forEach(step -> step.accept(0)); // A class whose loading overflows is broken for good.
            overflow(steps);
            var company = new Callers(Thread.ofPlatform(), 3, caller -> echo(redis, 0, "company" + caller));
            company.awaitProgress();
            overflow(steps.subList(0, 1));
            company.awaitProgress();
            stopped = true;
            company.awaitEnd();
            // An overflow can leave the JDK's lock on a socket held. Its close then keeps a place until it times out.
            for (Pool<?> pool : redis.pools()) {
                await(
                        pool + " to rest",
                        () -> pool.stats() instanceof PoolStats now && now.active() + now.closing() == 0);
            }
            checkFullSize(redis);
        }
    }

    private static void overflow(List<IntConsumer> steps) throws InterruptedException {
        Runnable recursions = () -> steps.forEach(step -> IntStream.range(0, 2).forEach(i -> recurse(step, 0)));
        var thread = new Thread(null, recursions, "runaway", 256 * 1024);
        thread.start();
        thread.join();
    }

    /** Tries the step at every depth on the way back from the end of the stack, so that each of its calls overflows. */
    @SuppressWarnings("InfiniteRecursion")
    private static int recurse(IntConsumer step, int depth) {
        int successes = 0;
        try {
            successes = recurse(step, depth + 1);
        } catch (StackOverflowError end) {
            // Now back up.
        }
        try {
            if (successes < 20) {
                step.accept(depth);
                successes++;
            }
        } catch (StackOverflowError | JedisConnectionException tooDeep) {
            // The next try has one frame more.
        }
        return successes;
    }

    /** Uses every kind of lane and connection. */
    private static void use(MillpondRedis redis) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            int caller = i;
            Thread.Builder builder = i < 6 ? Thread.ofVirtual() : Thread.ofPlatform();
            threads.add(builder.start(() -> echo(redis, caller, "x".repeat(caller == 6 ? 300_000 : 1))));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void idleClients(String url) throws InterruptedException {
        List<MillpondRedis> clients =
                Stream.generate(() -> client(url).build()).limit(40).toList();
        for (MillpondRedis redis : clients) {
            use(redis);
        }
        await("a few threads at most", () -> ownThreads() <= 4);
        clients.forEach(MillpondRedis::close);
        await("the last thread to end", () -> ownThreads() == 0);
    }

    private static long ownThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("millpond"))
                .count();
    }

    /** Called in a class loader that is then dropped. */
    public static void useAndClose(String url) throws InterruptedException {
        try (var redis = client(url).build()) {
            use(redis);
            redis.ping();
        }
    }

    private static void classLoader(String url) throws Exception {
        WeakReference<ClassLoader> loader = runInOwnLoader(url);
        await("the class loader to be freed", () -> {
            System.gc();
            return loader.refersTo(null);
        });
    }

    private static WeakReference<ClassLoader> runInOwnLoader(String url) throws Exception {
        List<URL> path = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            path.add(Path.of(entry).toUri().toURL());
        }
        try (var loader = new URLClassLoader(path.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            Thread.currentThread().setContextClassLoader(loader);
            loader.loadClass(Trouble.class.getName())
                    .getMethod("useAndClose", String.class)
                    .invoke(null, url);
            Thread.currentThread().setContextClassLoader(Trouble.class.getClassLoader());
            return new WeakReference<>(loader);
        }
    }
}
