package dev.millpond.pool;

/**
 * The sole use of one pooled resource, until it is closed. What one holder wrote to the resource is visible to the
 * next.
 *
 * {@snippet :
 * try (Lease<Socket> lease = pool.get()) {
 *     try {
 *         lease.value().getOutputStream().write(request);
 *     } catch (IOException broken) {
 *         lease.discard();
 *     }
 * }
 * }
 */
public final class Lease<T> extends Loan<T> implements AutoCloseable {
    Lease() {}

    /**
     * The resource.
     *
     * @throws IllegalStateException once the lease has ended
     */
    public T value() {
        return resource();
    }

    /** Returns the resource to the pool. A second call does nothing. */
    @Override
    public void close() {
        giveBack();
    }

    /**
     * Ends the lease now, and has the pool run {@code cleanup} in the background, within the check timeout, before it
     * lends the resource again. If that throws, the resource is discarded.
     */
    public void closeAfter(Action<? super T> cleanup) {
        giveBack(resource -> cleanup);
    }

    /** Ends the lease on a broken resource, which the pool closes. Its place is given back. */
    public void discard() {
        discardResource();
    }

    /**
     * Discards the resource and waits for another, ahead of other waiters. If that throws, the lease has ended.
     *
     * @throws IllegalStateException if the lease had already ended
     */
    public void replace() throws InterruptedException {
        replaceResource();
    }
}
