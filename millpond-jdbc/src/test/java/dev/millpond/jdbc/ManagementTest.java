package dev.millpond.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.pool.PoolMXBean;
import dev.millpond.testkit.NothingDriver;
import java.lang.management.ManagementFactory;
import javax.management.JMX;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;

class ManagementTest {
    private final MBeanServer server = ManagementFactory.getPlatformMBeanServer();

    @Test
    void aResizeThroughJmxOutlastsOtherChanges() throws Exception {
        var name = new ObjectName("dev.millpond:type=Pool,name=managed");
        try (var db = started(true)) {
            JMX.newMXBeanProxy(server, name, PoolMXBean.class).resize(1, 3);
            db.setConnectionTimeout(1_000);
            assertThat(db.getMaximumPoolSize()).isEqualTo(3);
            assertThat(db.stats().maximumSize()).isEqualTo(3);
            assertThat(db.stats().minimumIdle()).isEqualTo(1);
        }
        assertThat(server.isRegistered(name)).isFalse();
    }

    @Test
    void onlyTheFirstPoolThatAsksGetsAName() throws Exception {
        var name = new ObjectName("dev.millpond:type=Pool,name=managed");
        try (var unused = started(false)) {
            assertThat(server.isRegistered(name)).isFalse();
        }
        try (var unused = started(true)) {
            started(true).close();
            assertThat(server.isRegistered(name)).isTrue();
        }
    }

    private static MillpondDataSource started(boolean register) throws Exception {
        var db = MillpondDataSource.builder()
                .url(NothingDriver.URL)
                .poolName("managed")
                .registerMbeans(register)
                .build();
        db.fill();
        return db;
    }
}
