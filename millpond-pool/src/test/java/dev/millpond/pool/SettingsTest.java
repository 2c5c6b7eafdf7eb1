package dev.millpond.pool;

import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

class SettingsTest {
    private static final Duration NEGATIVE = ofSeconds(-1);

    private static void rejects(UnaryOperator<PoolBuilder<Object>> setting, String message) {
        assertThatThrownBy(() -> setting.apply(Pool.builder(Object::new)).build())
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining(message);
    }

    @Test
    void anInvalidSettingIsRejectedWithItsNameValueAndRange() {
        rejects(b -> b.maximumSize(0), "maximumSize is 0, but must be at least 1");
        rejects(b -> b.minimumIdle(-1), "minimumIdle is -1, but must be from 0 to maximumSize (64)");
        rejects(b -> b.minimumIdle(3).maximumSize(2), "minimumIdle is 3, but must be from 0 to maximumSize (2)");
        rejects(b -> b.maximumWaiters(0), "maximumWaiters is 0, but must be at least 1");
        rejects(b -> b.borrowTimeout(Duration.ZERO), "borrowTimeout is PT0S, but must be positive");
        rejects(b -> b.openTimeout(Duration.ZERO), "openTimeout is PT0S, but must be positive");
        rejects(b -> b.checkTimeout(NEGATIVE), "checkTimeout is PT-1S, but must be positive");
        rejects(b -> b.checkAfterIdle(NEGATIVE), "checkAfterIdle is PT-1S, but must be zero or more");
        rejects(b -> b.idleTimeout(NEGATIVE), "idleTimeout is PT-1S, but must be zero or more");
        rejects(b -> b.maximumLifetime(NEGATIVE), "maximumLifetime is PT-1S, but must be zero or more");
        rejects(b -> b.keepAlive(NEGATIVE), "keepAlive is PT-1S, but must be zero or more");
        rejects(b -> b.leakWarning(NEGATIVE), "leakWarning is PT-1S, but must be zero or more");
        rejects(b -> b.reclaimLeaks(true), "leakWarning is PT0S, but must be set");
    }

    @Test
    void aNullSettingIsRejectedByName() {
        rejects(b -> b.borrowTimeout(null), "borrowTimeout is null");
        rejects(b -> b.idleTimeout(null), "idleTimeout is null");
        rejects(b -> b.leakWarning(null).reclaimLeaks(true), "leakWarning is null");
        rejects(b -> b.closeWith(null), "closeWith is null");
        rejects(b -> b.describeWith(null), "describeWith is null");
        rejects(b -> b.failFastOn(null), "failFastOn is null");
        rejects(b -> b.listener(null), "listener is null");
    }

    @Test
    void anInvalidResizeChangesNothing() {
        try (Pool<Object> pool = Pool.builder(Object::new).build()) {
            assertThatThrownBy(() -> pool.resize(5, 4)).hasMessageContaining("minimumIdle is 5");
            assertThatThrownBy(() -> pool.resize(0)).hasMessageContaining("maximumSize is 0");
            assertThat(pool.stats().maximumSize()).isEqualTo(64);
        }
    }

    @Test
    void theLongestDurationsAndSizesDoNotOverflow() throws Exception {
        Duration longest = ofSeconds(Long.MAX_VALUE);
        Pool<Object> pool = Pool.builder(Object::new)
                .maximumSize(Integer.MAX_VALUE)
                .borrowTimeout(longest)
                .openTimeout(longest)
                .checkTimeout(longest)
                .idleTimeout(longest)
                .maximumLifetime(longest)
                .leakWarning(longest)
                .build();
        Object first = PoolFixture.touch(pool);
        PoolFixture.awaitCold(pool);
        assertThat(PoolFixture.touch(pool)).isSameAs(first);
        pool.close(longest);
    }

    @Test
    void aTimeThatWasMeantAsSecondsDrawsAWarningWithItsNameAndUnit() {
        try (var log = new Warnings("meant-as-seconds")) {
            PoolBuilder<Object> builder = Pool.builder(Object::new).name("meant-as-seconds");
            builder.build().close();
            assertThat(log.messages()).isEmpty();
            builder.maximumLifetime(Duration.ofMillis(60))
                    .idleTimeout(Duration.ofMillis(600))
                    .keepAlive(Duration.ofMillis(30))
                    .build()
                    .close();
            assertThat(log.messages())
                    .allMatch(message -> message.contains("milliseconds"))
                    .satisfiesExactly(
                            message -> assertThat(message).contains("maxLifetime", "60 ms"),
                            message -> assertThat(message).contains("idleTimeout", "600 ms"),
                            message -> assertThat(message).contains("keepaliveTime", "30 ms"));
        }
    }

    @Test
    void theSuggestedSizeIsTwiceTheCoresPlusTheDisks() {
        assertThat(Pool.suggestedSize(4, 1)).isEqualTo(9);
        assertThatThrownBy(() -> Pool.suggestedSize(0, 1)).hasMessageContaining("cores is 0");
    }
}
