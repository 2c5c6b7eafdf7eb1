package dev.millpond.coroutine;

import java.time.Duration;

/**
 * Waits until every share that was handed out has been released. There is no count to get wrong: a share is released
 * once, however often it is closed, and the garbage collector plays no part.
 *
 * {@snippet :
 * var reference = new WaitReference();
 * for (String url : urls) {
 *     WaitReference.Share share = reference.share();
 *     Co.go(() -> {
 *         try (share) {
 *             fetch(url);
 *         }
 *     });
 * }
 * reference.await();
 * }
 */
public final class WaitReference {
    private final WaitGroup unreleased = new WaitGroup();

    /** A reference with no shares yet. */
    public WaitReference() {}

    /** A new share. Take it before starting the coroutine that will release it. */
    public Share share() {
        var share = new Share();
        unreleased.add();
        return share;
    }

    /** How many shares have not been released. */
    public int shares() {
        return unreleased.count();
    }

    /** Waits until no share is unreleased. */
    public void await() throws InterruptedException {
        unreleased.await();
    }

    /** Waits until no share is unreleased; false if the time ran out first. */
    public boolean await(Duration timeout) throws InterruptedException {
        return unreleased.await(timeout);
    }

    @Override
    public String toString() {
        return "WaitReference[shares=" + shares() + "]";
    }

    /** Holds up the waiters of a {@link WaitReference} until it is closed. Any thread may close it. */
    public final class Share implements AutoCloseable {
        private boolean released;

        private Share() {}

        /**
         * Another share of the same reference, for work that this share's holder hands on.
         *
         * @throws IllegalStateException if this share has been released, since the waiters may have gone on
         */
        public synchronized Share share() {
            if (released) {
                throw new IllegalStateException("This share has been released. Take further shares before closing it.");
            }
            return WaitReference.this.share();
        }

        /** Releases this share. Closing again is harmless. */
        @Override
        public synchronized void close() {
            if (!released) {
                released = true;
                unreleased.done();
            }
        }
    }
}
