package dev.millpond.pool.internal;

import java.lang.System.Logger.Level;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One owner's use of the platform threads that all pools in the JVM share: one {@link Clock} for timers, and {@link
 * Workers} for tasks that block.
 *
 * <p>Nothing here needs a free carrier or takes a lock, so a starved virtual thread cannot hold it up. The threads
 * survive whatever a task throws. They end when they have nothing to do: soon while any owner is open, and at once
 * after the last has closed.
 */
public final class Background implements Executor, AutoCloseable {
    private static final System.Logger LOG = System.getLogger("dev.millpond.pool");
    private static final AtomicInteger OWNERS = new AtomicInteger();
    static final Clock CLOCK = new Clock();
    static final Workers WORKERS = new Workers();

    /** For work that belongs to no pool. It is never closed, and keeps no thread alive. */
    public static final Background SHARED = new Background("shared", null);

    static {
        // The JDK retries a wake that finds the heap full, but only after it has looked for this exception. If loading
        // it fails, the virtual thread never runs again.
        Classes.initialize(RejectedExecutionException.class);
    }

    private final String name;
    private final String threadName;
    /** The creator's, since whichever thread hands in a task may have another. */
    private final @Nullable ClassLoader classLoader;

    private final AtomicBoolean closed = new AtomicBoolean();

    /** Tasks will see this thread's context class loader, and {@code name} in their thread's name. */
    public Background(String name) {
        this(name, Thread.currentThread().getContextClassLoader());
        OWNERS.incrementAndGet();
    }

    private Background(String name, @Nullable ClassLoader classLoader) {
        this.name = name;
        this.threadName = "millpond-" + name;
        this.classLoader = classLoader;
    }

    /**
     * Runs a task that may block, on a platform thread, also after {@link #close}. What it throws is logged. To
     * interrupt it, pass a {@code FutureTask} and cancel that. If this method throws an error, the task may still run.
     */
    @Override
    public void execute(Runnable task) {
        WORKERS.submit(() -> runAsOwner(task));
    }

    /**
     * Runs a task on a virtual thread, where an interrupt also closes any JDK socket that it waits on. It needs a
     * carrier, so nothing may depend on it alone.
     */
    public void executeVirtual(Runnable task) {
        Thread thread = Thread.ofVirtual()
                .name(threadName)
                .inheritInheritableThreadLocals(false)
                .uncaughtExceptionHandler((failed, failure) -> report(failure))
                .unstarted(task);
        thread.setContextClassLoader(classLoader);
        Carriers.requireStack(Carriers.FRAMES_TO_WAKE);
        thread.start();
    }

    /**
     * A timer that is not yet set. Every timer in the JVM runs on one thread, so {@code task} must not block, log or
     * call users' code: it hands such work to {@link #execute}. If it throws, it runs again shortly.
     */
    public Timer timer(Runnable task) {
        return new Timer(this, task);
    }

    /** A {@link #timer} that is set to run in {@code nanos}. */
    public Timer schedule(long nanos, Runnable task) {
        Timer timer = timer(task);
        timer.runWithin(nanos);
        return timer;
    }

    /** Cancels this owner's timers for good. Tasks that were handed in still run. */
    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            boolean last = OWNERS.decrementAndGet() == 0;
            CLOCK.cancelAll(this);
            if (last) {
                WORKERS.wakeAll();
            }
        }
    }

    boolean isClosed() {
        return closed.get();
    }

    static boolean hasOwners() {
        return OWNERS.get() > 0;
    }

    void report(Throwable failure) {
        LOG.log(Level.WARNING, "Background work for " + name + " failed.", failure);
    }

    private void runAsOwner(Runnable task) {
        Thread thread = Thread.currentThread();
        thread.setContextClassLoader(classLoader);
        try {
            thread.setName(threadName);
        } catch (OutOfMemoryError e) {
            // The task matters more than the name.
        }
        try {
            task.run();
        } catch (Throwable failure) {
            report(failure);
        } finally {
            thread.setContextClassLoader(null);
            thread.setName(Workers.NAME);
        }
    }

    /**
     * An unstarted daemon that keeps nothing of the thread that happened to need it. Up to Java 23, that takes a
     * privileged action: a new thread otherwise keeps the class loaders on its creator's stack.
     */
    @SuppressWarnings({"removal", "ThreadPriorityCheck"})
    static Thread newThread(String name, Runnable loop) {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        Thread.Builder builder = Thread.ofPlatform()
                .group(root)
                .name(name)
                .daemon()
                .priority(Thread.NORM_PRIORITY)
                .inheritInheritableThreadLocals(false);
        Thread thread = AccessController.doPrivileged((PrivilegedAction<Thread>) () -> builder.unstarted(loop));
        thread.setContextClassLoader(null);
        return thread;
    }
}
