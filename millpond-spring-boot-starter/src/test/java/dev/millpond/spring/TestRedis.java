package dev.millpond.spring;

import dev.millpond.testkit.RedisServer;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.util.ClassUtils;

/** Boot's Redis support, in either version. */
public final class TestRedis {
    private static final String V4 = "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration";

    public static final boolean ON_BOOT_4 = ClassUtils.isPresent(V4, null);
    public static final String AUTO_CONFIGURATION =
            ON_BOOT_4 ? V4 : "org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration";

    private TestRedis() {}

    /** An application that uses this server through Jedis. */
    public static ApplicationContextRunner application(RedisServer server) {
        return new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(
                        ClassUtils.resolveClassName(AUTO_CONFIGURATION, null),
                        MillpondRedisAutoConfiguration.class,
                        MillpondMetricsAutoConfiguration.class))
                .withPropertyValues(
                        "spring.data.redis.client-type=jedis",
                        "spring.data.redis.timeout=30s",
                        "spring.data.redis.host=" + server.host(),
                        "spring.data.redis.port=" + server.port());
    }

    /** Runs a command, and says whose connection it took. */
    public static boolean usesMillpond(ApplicationContext context) {
        context.getBean(StringRedisTemplate.class).opsForValue().increment("visits");
        List<Long> opened = new ArrayList<>();
        context.getBeanProvider(RedisPools.class)
                .ifAvailable(
                        pools -> pools.forEach(pool -> opened.add(pool.stats().opened())));
        return opened.stream().anyMatch(count -> count > 0);
    }
}
