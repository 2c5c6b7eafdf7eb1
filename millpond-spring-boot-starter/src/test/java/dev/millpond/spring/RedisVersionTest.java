package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.RedisServer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;

class RedisVersionTest {
    @Test
    void redisWorksEverywhereAndIsTakenOverOnlyWhereItCanBe() {
        try (var server = RedisServer.start()) {
            var application = TestRedis.application(server);
            application.run(context -> assertThat(usesMillpond(context)).isEqualTo(TestRedis.ON_BOOT_4));
            application
                    .withPropertyValues("spring.data.redis.millpond.enabled=false")
                    .run(context -> assertThat(usesMillpond(context)).isFalse());
            application
                    .withPropertyValues("spring.data.redis.client-type=lettuce")
                    .withClassLoader(new FilteredClassLoader("redis.clients.jedis"))
                    .run(context -> assertThat(usesMillpond(context)).isFalse());
            assertThat(server.cli("GET", "visits")).isEqualToIgnoringWhitespace("3");
        }
    }

    private static boolean usesMillpond(ApplicationContext context) {
        context.getBean(StringRedisTemplate.class).opsForValue().increment("visits");
        List<Long> opened = new ArrayList<>();
        context.getBeanProvider(RedisPools.class)
                .ifAvailable(
                        pools -> pools.forEach(pool -> opened.add(pool.stats().opened())));
        return opened.stream().anyMatch(count -> count > 0);
    }
}
