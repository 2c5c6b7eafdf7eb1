package dev.millpond.net;

import java.util.ArrayDeque;

/** One connection's messages, from their decoding until their handlers have ended. The I/O thread calls every method. */
abstract sealed class Inbox {
    /** The most messages that one connection has with the workers at a time. */
    static final int WINDOW = 128;

    /** What a message costs beyond its bytes, so that a flood of empty ones is bounded too. */
    private static final int OVERHEAD = 32;

    private static final int BACKLOG_LIMIT = 256 << 10;

    final StreamConnection connection;
    final Workers workers;
    final Handlers handlers;

    private final ArrayDeque<byte[]> backlog = new ArrayDeque<>(0);
    private long backlogCost;

    /** Set while a job has the connection to itself. Its clearing publishes all that the job did. */
    private volatile boolean occupied;

    private Inbox(StreamConnection connection, Engine engine) {
        this.connection = connection;
        workers = engine.workers;
        handlers = engine.handlers;
    }

    static Inbox of(StreamConnection connection, Engine engine) {
        return engine.settings.dispatch().spreads() ? new Spread(connection, engine) : new Serial(connection, engine);
    }

    static int costOf(byte[] message) {
        return message.length + OVERHEAD;
    }

    /** Takes note of handlers that have ended, and starts those that may start. */
    abstract void advance();

    /** Frees the replies that wait for their turn, once the connection is closed. */
    void dropHeldReplies() {}

    /** Whether no handler runs and no message waits. */
    boolean isIdle() {
        return !occupied && backlog.isEmpty();
    }

    final void add(byte[] message) {
        backlog.add(message);
        backlogCost += costOf(message);
    }

    final boolean isFull() {
        return backlogCost > BACKLOG_LIMIT;
    }

    /** Runs a job on the connection's own thread. Nothing else of the connection starts until it has ended. */
    final void runAlone(Runnable job) {
        occupied = true;
        workers.submit(workers.home(connection), () -> {
            job.run();
            occupied = false;
            connection.signal();
        });
    }

    final boolean isOccupied() {
        return occupied;
    }

    final boolean hasBacklog() {
        if (!connection.wantsMore()) {
            backlog.clear();
            backlogCost = 0;
        }
        return !backlog.isEmpty();
    }

    final byte[] take() {
        byte[] message = backlog.remove();
        backlogCost -= costOf(message);
        return message;
    }

    /** Hands one thread a batch at a time: the connection's worker, or without workers a new thread. */
    private static final class Serial extends Inbox {
        /** The worker's while the connection is occupied, and otherwise the I/O thread's. */
        private final ArrayDeque<byte[]> batch = new ArrayDeque<>(0);

        Serial(StreamConnection connection, Engine engine) {
            super(connection, engine);
        }

        @Override
        void advance() {
            while (!isOccupied() && refill() && !connection.outbox.isCongested()) {
                boolean bound = connection.boundUid() != null; // Read before the worker is chosen.
                runAlone(() -> handleBatch(bound));
            }
        }

        private boolean refill() {
            if (!connection.wantsMore()) {
                batch.clear();
            }
            if (batch.isEmpty()) {
                while (batch.size() < WINDOW && hasBacklog()) {
                    batch.add(take());
                }
            }
            return !batch.isEmpty();
        }

        /** Stops early rather than wait for a slow reader, and after a bind, which may move the rest elsewhere. */
        private void handleBatch(boolean bound) {
            while (!batch.isEmpty() && connection.wantsMore()) {
                handlers.receive(connection, batch.remove());
                if (connection.outbox.isCongested() || (connection.boundUid() != null) != bound) {
                    break;
                }
            }
        }

        @Override
        boolean isIdle() {
            return super.isIdle() && batch.isEmpty();
        }
    }

    /** Gives each message to a worker of its own, and lets their replies out in order. */
    private static final class Spread extends Inbox {
        private static final int RUNNING_LIMIT = 8 << 20;

        private final ArrayDeque<Request> running = new ArrayDeque<>(0);
        private long runningCost;
        private long requests;

        Spread(StreamConnection connection, Engine engine) {
            super(connection, engine);
        }

        @Override
        void advance() {
            while (!running.isEmpty() && running.element().takeTurn()) {
                runningCost -= running.remove().cost;
            }
            while (hasBacklog() && mayStart()) {
                start(take());
            }
        }

        @Override
        void dropHeldReplies() {
            running.forEach(Request::releaseHeld);
        }

        private boolean mayStart() {
            return running.size() < WINDOW
                    && runningCost < RUNNING_LIMIT
                    && !isOccupied()
                    && !connection.outbox.isCongested();
        }

        private void start(byte[] message) {
            var request = new Request(connection, handlers, requests++, message);
            if (running.isEmpty()) {
                request.takeTurn();
            }
            running.add(request);
            runningCost += request.cost;
            int index = workers.choose(request, message);
            if (index == Dispatch.DISCARD) {
                request.end();
            } else {
                workers.submit(index, request);
            }
        }

        @Override
        boolean isIdle() {
            return super.isIdle() && running.isEmpty();
        }
    }
}
