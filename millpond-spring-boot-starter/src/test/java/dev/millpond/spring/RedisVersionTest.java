package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.RedisServer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

class RedisVersionTest {
    @AutoClose
    private final Logged logged = new Logged();

    @Test
    void redisWorksEverywhereAndIsTakenOverOnlyWhereItCanBe() {
        try (var server = RedisServer.start()) {
            var application = TestRedis.application(server);
            application.run(
                    context -> assertThat(TestRedis.usesMillpond(context)).isEqualTo(TestRedis.ON_BOOT_4));
            assertThat(logged.leftAlone())
                    .hasSize(TestRedis.ON_BOOT_4 ? 0 : 1)
                    .allMatch(line -> line.contains("Move to Spring Boot 4.2"));
            assertLeftAlone(application.withPropertyValues("spring.data.redis.millpond.enabled=false"), "is false");
            assertLeftAlone(
                    application
                            .withPropertyValues("spring.data.redis.client-type=lettuce")
                            .withClassLoader(new FilteredClassLoader("redis.clients.jedis")),
                    "client-type=jedis");
            assertLeftAlone(
                    application.withBean(
                            LettuceConnectionFactory.class,
                            () -> new LettuceConnectionFactory(server.host(), server.port())),
                    "the application declares it");
            assertThat(server.cli("GET", "visits")).isEqualToIgnoringWhitespace("4");
        }
    }

    private void assertLeftAlone(ApplicationContextRunner application, String reason) {
        application.run(context -> assertThat(TestRedis.usesMillpond(context)).isFalse());
        assertThat(logged.leftAlone()).singleElement().asString().contains(reason);
    }
}
