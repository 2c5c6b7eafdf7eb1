package dev.millpond.pool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.awaitility.Awaitility.await;

import java.lang.management.ManagementFactory;
import javax.management.JMX;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

@Execution(ExecutionMode.SAME_THREAD)
class PoolJmxTest {
    private static final String NAME = "redis 127.0.0.1:6379,a=\"*\"";

    private final MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    private ObjectName name;
    private PoolMXBean bean;

    @AutoClose
    final Pool<Object> pool =
            Pool.builder(Object::new).name(NAME).maximumSize(3).build();

    @BeforeEach
    void register() throws Exception {
        PoolJmx.register(pool);
        name = new ObjectName("dev.millpond:type=Pool,name=" + ObjectName.quote(NAME));
        bean = JMX.newMXBeanProxy(server, name, PoolMXBean.class);
        pool.fill();
    }

    @Test
    void showsTheCounts() throws Exception {
        try (var unused = pool.get()) {
            assertThat(bean.getSize()).isEqualTo(3);
            assertThat(bean.getActive()).isEqualTo(1);
            assertThat(bean.getIdle()).isEqualTo(2);
            assertThat(bean.getBorrows()).isEqualTo(1);
        }
    }

    @Test
    void resizesAndRefusesSizesThatDoNotFit() {
        bean.resize(5, 6);
        await().until(() -> bean.getIdle() == 5);
        bean.setMaximumSize(2);
        assertThat(bean.getMinimumIdle()).isEqualTo(2);
        assertThatIllegalArgumentException().isThrownBy(() -> bean.setMinimumIdle(3));
        assertThat(pool.stats().maximumSize()).isEqualTo(2);
    }

    @Test
    void evictsSuspendsAndResumes() throws Exception {
        bean.suspend();
        assertThat(bean.isSuspended()).isTrue();
        assertThat(pool.tryGet()).isEmpty();
        bean.evictAll();
        assertThat(bean.getSize()).isZero();
        bean.resume();
        pool.get().close();
        assertThat(bean.getOpened()).isGreaterThan(3);
    }

    @Test
    void holdsItsNameUntilThePoolCloses() {
        try (var twin = Pool.builder(Object::new).name(NAME).build()) {
            assertThatIllegalStateException()
                    .isThrownBy(() -> PoolJmx.register(twin))
                    .withMessageContaining("a name of its own");
            pool.close();
            PoolJmx.register(twin);
            pool.close();
            assertThat(server.isRegistered(name)).isTrue();
        }
        PoolJmx.register(pool);
        assertThat(server.isRegistered(name)).isFalse();
    }
}
