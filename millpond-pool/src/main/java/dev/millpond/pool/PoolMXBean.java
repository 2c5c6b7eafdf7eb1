package dev.millpond.pool;

/** What JMX shows of a pool, and can do to it. See {@link PoolJmx}. */
public interface PoolMXBean {
    /** See {@link PoolStats#size}. */
    int getSize();

    /** See {@link PoolStats#idle}. */
    int getIdle();

    /** See {@link PoolStats#active}. */
    int getActive();

    /** See {@link PoolStats#waiting}. */
    int getWaiting();

    /** See {@link PoolStats#borrows}. */
    long getBorrows();

    /** See {@link PoolStats#timeouts}. */
    long getTimeouts();

    /** See {@link PoolStats#opened}. */
    long getOpened();

    /** See {@link PoolStats#openFailures}. */
    long getOpenFailures();

    /** See {@link PoolStats#maximumSize}. */
    int getMaximumSize();

    /** Changes the maximum, and lowers the minimum to it if need be. */
    void setMaximumSize(int maximumSize);

    /** See {@link PoolStats#minimumIdle}. */
    int getMinimumIdle();

    /** Changes the minimum, which must not exceed the maximum. */
    void setMinimumIdle(int minimumIdle);

    /** See {@link Pool#isSuspended}. */
    boolean isSuspended();

    /** See {@link Pool#resize(int, int)}. */
    void resize(int minimumIdle, int maximumSize);

    /** See {@link Pool#evictAll}. */
    void evictAll();

    /** See {@link Pool#suspend}. */
    void suspend();

    /** See {@link Pool#resume}. */
    void resume();
}
