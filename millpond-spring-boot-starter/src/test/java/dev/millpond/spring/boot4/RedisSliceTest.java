package dev.millpond.spring.boot4;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.spring.TestRedis;
import dev.millpond.spring.slices.Slice;
import dev.millpond.testkit.RedisServer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.data.redis.test.autoconfigure.DataRedisTest;
import org.springframework.context.ApplicationContext;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.ContextConfiguration;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

@DataRedisTest(properties = {"spring.data.redis.client-type=jedis", "spring.main.banner-mode=off"})
@DirtiesContext
@ContextConfiguration(classes = Slice.Application.class)
class RedisSliceTest {
    @AutoClose
    private static final RedisServer server = RedisServer.start();

    @DynamicPropertySource
    static void redis(DynamicPropertyRegistry properties) {
        properties.add("spring.data.redis.host", server::host);
        properties.add("spring.data.redis.port", server::port);
        properties.add("spring.data.redis.timeout", () -> "30s");
    }

    @Test
    void runsOnMillpond(ApplicationContext context) {
        assertThat(TestRedis.usesMillpond(context)).isTrue();
    }
}
