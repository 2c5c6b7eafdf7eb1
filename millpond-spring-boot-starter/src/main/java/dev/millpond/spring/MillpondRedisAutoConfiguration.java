package dev.millpond.spring;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.util.ClassUtils;

/**
 * Runs Spring Data Redis's Jedis client on Millpond's pipelined connections. {@code
 * spring.data.redis.millpond.enabled=false} switches back.
 */
@AutoConfiguration
@ConditionalOnClass(RedisConnectionFactory.class)
public final class MillpondRedisAutoConfiguration {
    private static final String ENABLED = "spring.data.redis.millpond.enabled";
    private static final String JEDIS = "redis.clients.jedis.JedisClientConfig";

    MillpondRedisAutoConfiguration() {}

    /** Logs a line for each connection factory that the starter does not reach: why, and how to switch. */
    @Bean
    SmartInitializingSingleton millpondRedisLeftAlone(ConfigurableApplicationContext context) {
        ConfigurableListableBeanFactory beans = context.getBeanFactory();
        return () -> {
            for (String name : beans.getBeanNamesForType(RedisConnectionFactory.class, false, false)) {
                whyLeftAlone(beans, name, context.getEnvironment())
                        .ifPresent(
                                reason -> Log.info("Millpond leaves the Redis client '" + name + "' alone: " + reason));
            }
        };
    }

    private static Optional<String> whyLeftAlone(
            ConfigurableListableBeanFactory beans, String name, Environment environment) {
        if (!Beans.isBoots(beans, name)) {
            return Optional.of("the application declares it. To switch, make it a JedisConnectionFactory whose"
                    + " JedisClientBuilderCustomizer calls MillpondRedis.attachTo.");
        }
        if (String.valueOf(beans.getType(name, false)).contains("Lettuce")) {
            return Optional.of("it is Lettuce. To switch, add Jedis 8 and set spring.data.redis.client-type=jedis, on"
                    + " Spring Boot 4.2 or later.");
        }
        return beans.getBeanNamesForType(RedisPools.class, false, false).length > 0
                ? Optional.empty()
                : objection(beans.getBeanClassLoader(), environment).or(Beans::chosenAtBuildTime);
    }

    private static Optional<String> objection(@Nullable ClassLoader loader, Environment environment) {
        if (!Binder.get(environment).bind(ENABLED, Boolean.class).orElseGet(() -> true)) {
            return Optional.of(ENABLED + " is false. Remove that to switch.");
        }
        // Older versions of Spring Data Redis open Jedis's connections themselves, with no way to supply others.
        boolean recent = ClassUtils.isPresent(JEDIS, loader)
                && ClassUtils.isPresent(
                        "org.springframework.data.redis.connection.jedis.JedisClientBuilderCustomizer", loader)
                && ClassUtils.isPresent(
                        "org.springframework.boot.data.redis.autoconfigure.JedisClientConfigurationBuilderCustomizer",
                        loader)
                && ClassUtils.hasMethod(ClassUtils.resolveClassName(JEDIS, loader), "isAutoNegotiateProtocol");
        return recent
                ? Optional.empty()
                : Optional.of("it takes no connections but its own. Move to Spring Boot 4.2 and Jedis 8 to switch.");
    }

    @Configuration(proxyBeanMethods = false)
    @Conditional(OnRecentJedis.class)
    @Import(BootsBinder.class)
    static class OnJedis {
        @Bean
        RedisPools millpondRedisPools() {
            return new RedisPools();
        }

        @Bean
        JedisTakeover millpondJedisTakeover(BeanFactory beans, RedisPools pools) {
            Binder binder = BootsBinder.of(beans);
            Beans.warnIfSwitchedOff(binder, ENABLED);
            return new JedisTakeover(binder, pools);
        }
    }

    static final class OnRecentJedis extends SpringBootCondition {
        @Override
        public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return objection(context.getClassLoader(), context.getEnvironment())
                    .map(ConditionOutcome::noMatch)
                    .orElseGet(() -> ConditionOutcome.match("Spring Data Redis and Jedis are recent enough"));
        }
    }
}
