package dev.millpond.pool;

import java.lang.management.ManagementFactory;
import java.util.function.BiConsumer;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.ObjectName;

/**
 * Shows a pool in the platform MBean server as a {@link PoolMXBean} named {@code dev.millpond:type=Pool,name=NAME},
 * until the pool closes.
 *
 * {@snippet :
 * PoolJmx.register(pool);
 * redis.forEachPool(PoolJmx::register);
 * }
 */
public final class PoolJmx {
    private PoolJmx() {}

    /**
     * Registers a pool.
     *
     * @throws IllegalStateException if an open pool of the same name is registered
     */
    public static void register(Pool<?> pool) {
        register(pool, pool::resize);
    }

    /**
     * Registers a pool whose owner keeps its sizes: a change calls {@code resize} with a valid minimum and maximum.
     *
     * @throws IllegalStateException if an open pool of the same name is registered
     */
    public static void register(Pool<?> pool, BiConsumer<Integer, Integer> resize) {
        String value = pool.name().matches("[^,=:\"*?\\n]+") ? pool.name() : ObjectName.quote(pool.name());
        ObjectName name;
        try {
            name = new ObjectName("dev.millpond:type=Pool,name=" + value);
            ManagementFactory.getPlatformMBeanServer().registerMBean(new View(pool, resize), name);
        } catch (InstanceAlreadyExistsException e) {
            throw new IllegalStateException(
                    "JMX already shows a pool named " + pool.name() + ". Give each pool a name of its own.", e);
        } catch (JMException e) {
            throw new IllegalStateException("JMX refused pool " + pool.name() + ": " + e, e);
        }
        pool.onClose(() -> {
            try {
                ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
            } catch (JMException e) {
                throw new IllegalStateException("JMX no longer shows pool " + pool.name() + ".", e);
            }
        });
    }

    private record View(Pool<?> pool, BiConsumer<Integer, Integer> resizer) implements PoolMXBean {
        @Override
        public int getSize() {
            return pool.stats().size();
        }

        @Override
        public int getIdle() {
            return pool.stats().idle();
        }

        @Override
        public int getActive() {
            return pool.stats().active();
        }

        @Override
        public int getWaiting() {
            return pool.stats().waiting();
        }

        @Override
        public long getBorrows() {
            return pool.stats().borrows();
        }

        @Override
        public long getTimeouts() {
            return pool.stats().timeouts();
        }

        @Override
        public long getOpened() {
            return pool.stats().opened();
        }

        @Override
        public long getOpenFailures() {
            return pool.stats().openFailures();
        }

        @Override
        public int getMaximumSize() {
            return pool.stats().maximumSize();
        }

        @Override
        public int getMinimumIdle() {
            return pool.stats().minimumIdle();
        }

        @Override
        public boolean isSuspended() {
            return pool.isSuspended();
        }

        @Override
        public void setMaximumSize(int maximumSize) {
            resize(Math.min(getMinimumIdle(), maximumSize), maximumSize);
        }

        @Override
        public void setMinimumIdle(int minimumIdle) {
            resize(minimumIdle, getMaximumSize());
        }

        @Override
        public void resize(int minimumIdle, int maximumSize) {
            Settings.requireSizes(minimumIdle, maximumSize);
            resizer.accept(minimumIdle, maximumSize);
        }

        @Override
        public void evictAll() {
            pool.evictAll();
        }

        @Override
        public void suspend() {
            pool.suspend();
        }

        @Override
        public void resume() {
            pool.resume();
        }
    }
}
