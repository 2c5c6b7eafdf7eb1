package dev.millpond.net;

import dev.millpond.coroutine.Supervisor;
import java.net.Inet4Address;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.CRC32;

/** A server's workers, and the choice among them that its {@link Dispatch} makes. With none, jobs get new threads. */
final class Workers {
    private static final ThreadFactory THREADS = Thread.ofVirtual()
            .name("millpond-handler")
            .inheritInheritableThreadLocals(false)
            .factory();

    final Supervisor supervisor;
    private final Settings settings;
    private final Handlers handlers;
    private final Dispatch.Mode mode;
    private final WorkQueue[] queues;
    private final WorkerThread[] threads;
    private final AtomicLong turn = new AtomicLong();
    private volatile boolean stopped;

    Workers(Settings settings, Handlers handlers, Supervisor supervisor) {
        this.supervisor = supervisor;
        this.settings = settings;
        this.handlers = handlers;
        mode = settings.dispatch().mode;
        threads = new WorkerThread[mode == Dispatch.Mode.INLINE ? 0 : settings.workers()];
        if (mode == Dispatch.Mode.IDLE_WORKER || mode == Dispatch.Mode.STREAM) {
            queues = new WorkQueue[] {new WorkQueue.Shared(mode == Dispatch.Mode.IDLE_WORKER)};
        } else {
            queues = new WorkQueue[threads.length];
            Arrays.setAll(queues, _ -> new WorkQueue.Own());
        }
        for (int id = 0; id < threads.length; id++) {
            WorkQueue queue = queues[id % queues.length];
            threads[id] = new WorkerThread(this, queue, id);
            queue.enlist(threads[id]);
        }
    }

    /** The index of the queue for a connection's own events, and for its messages in the modes that do not spread. */
    int home(StreamConnection connection) {
        return indexOf(
                switch (mode) {
                    case BY_IP ->
                        connection.remoteAddress() instanceof InetSocketAddress address
                                ? numberOf(address)
                                : connection.id();
                    case BY_UID -> connection.boundUid() instanceof Uid uid ? uid.workerKey() : connection.id();
                    default -> connection.id();
                });
    }

    /** The index of the queue for one message that is spread, or for one datagram; or {@link Dispatch#DISCARD}. */
    int choose(ServerConnection connection, byte[] message) {
        return switch (mode) {
            case ROUND_ROBIN -> indexOf(turn.getAndIncrement());
            case IDLE_WORKER, STREAM, INLINE -> 0;
            case FUNCTION -> handlers.dispatch(connection, message);
            case BY_CONNECTION, BY_IP, BY_UID -> indexOf(numberOf((InetSocketAddress) connection.remoteAddress()));
        };
    }

    /** Queues the job, or under {@link Dispatch#INLINE} runs it now. */
    void submit(int index, Runnable job) {
        if (mode == Dispatch.Mode.INLINE) {
            job.run();
        } else if (threads.length == 0) {
            spawn(job);
        } else {
            queues[index].submit(job);
        }
    }

    /** Runs the job, which may call handlers, on a thread of its own. */
    void spawn(Runnable job) {
        IoThread.wake(() -> THREADS.newThread(() -> supervisor.host(job)).start());
    }

    boolean hasWaitingJobs(int index) {
        return mode != Dispatch.Mode.INLINE && queues[index].hasNewJobs();
    }

    private int indexOf(long key) {
        return queues.length <= 1 ? 0 : Math.floorMod(key, queues.length);
    }

    /** An IPv4 address as a number, or the CRC32 of an IPv6 address. The port plays no part. */
    static long numberOf(InetSocketAddress source) {
        byte[] address = source.getAddress().getAddress();
        if (source.getAddress() instanceof Inet4Address) {
            return Integer.toUnsignedLong(ByteBuffer.wrap(address).getInt());
        }
        var crc = new CRC32();
        crc.update(address);
        return crc.getValue();
    }

    Worker newWorker(int id) {
        return new Worker(id, settings.workerState());
    }

    boolean isStopped() {
        return stopped;
    }

    /** Each worker ends when it next has nothing to do. */
    void stop() {
        stopped = true;
        started().forEach(LockSupport::unpark);
    }

    List<Thread> started() {
        return Arrays.stream(threads)
                .map(WorkerThread::thread)
                .filter(Objects::nonNull)
                .toList();
    }
}
