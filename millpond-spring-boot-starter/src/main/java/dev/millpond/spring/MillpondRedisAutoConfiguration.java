package dev.millpond.spring;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.util.ClassUtils;

/**
 * Runs Spring Data Redis's Jedis client on Millpond's pipelined connections. {@code
 * spring.data.redis.millpond.enabled=false} switches back.
 */
@AutoConfiguration
@ConditionalOnClass(name = {MillpondRedisAutoConfiguration.JEDIS, "org.springframework.data.redis.core.RedisTemplate"})
@ConditionalOnProperty(name = "spring.data.redis.millpond.enabled", matchIfMissing = true)
@Conditional(MillpondRedisAutoConfiguration.OnRecentVersions.class)
public final class MillpondRedisAutoConfiguration {
    static final String JEDIS = "redis.clients.jedis.JedisClientConfig";

    MillpondRedisAutoConfiguration() {}

    @Bean
    RedisPools millpondRedisPools() {
        return new RedisPools();
    }

    @Bean
    JedisTakeover millpondJedisTakeover(Environment environment, RedisPools pools) {
        return new JedisTakeover(Binder.get(environment), pools);
    }

    /** Older versions of Spring Data Redis open Jedis's connections themselves, with no way to supply others. */
    static final class OnRecentVersions extends SpringBootCondition {
        @Override
        public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
            ClassLoader loader = context.getClassLoader();
            if (!ClassUtils.isPresent(JEDIS, loader)) {
                return ConditionOutcome.noMatch("Jedis is not on the class path");
            }
            boolean recent = ClassUtils.isPresent(
                            "org.springframework.data.redis.connection.jedis.JedisClientBuilderCustomizer", loader)
                    && ClassUtils.isPresent(
                            "org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer",
                            loader)
                    && ClassUtils.hasMethod(ClassUtils.resolveClassName(JEDIS, loader), "isAutoNegotiateProtocol");
            if (recent) {
                return ConditionOutcome.match("Spring Data Redis and Jedis are recent enough");
            }
            String reason = "Millpond leaves Redis connections as they are: it needs Spring Boot 4.2 and Jedis 8.";
            System.getLogger(getClass().getPackageName()).log(System.Logger.Level.INFO, reason);
            return ConditionOutcome.noMatch(reason);
        }
    }
}
