package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariConfigMXBean;
import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.jdbc.MillpondDataSource;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.NestedConfigurationProperty;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;

/** Which beans keep an application on HikariCP by asking for it. */
class InjectedPoolTest {
    @AutoClose
    private final Logged logged = new Logged();

    private final ApplicationContextRunner inApplication = applicationIn("dev.millpond");
    private final ApplicationContextRunner inLibrary = applicationIn("com.example");

    record ByConstructor(HikariDataSource pool) {}

    record AsConfig(HikariConfig pool) {}

    record AsMxBean(HikariConfigMXBean pool) {}

    static class ByField {
        @Autowired
        HikariDataSource pool;
    }

    static class ByListField {
        @Autowired
        List<HikariDataSource> pools;
    }

    static class ByMethod {
        @Bean
        Integer poolSize(HikariDataSource pool) {
            return pool.getMaximumPoolSize();
        }
    }

    @Component
    @ConfigurationProperties("app")
    static class ByPropertiesComponent {
        ByPropertiesComponent(HikariDataSource pool) {}
    }

    static class ByProduct {
        @Bean
        ByField product() {
            return new ByField();
        }
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                ByConstructor.class,
                AsConfig.class,
                AsMxBean.class,
                ByField.class,
                ByListField.class,
                ByMethod.class,
                ByPropertiesComponent.class,
                ByProduct.class
            })
    void aBeanThatCannotBeMadeWithoutHikariKeepsIt(Class<?> bean) {
        assertKeepsHikari(inLibrary.withUserConfiguration(bean));
    }

    record ByProvider(ObjectProvider<HikariDataSource> pool) {}

    record ByOptional(Optional<HikariDataSource> pool) {}

    record ByList(List<? extends HikariDataSource> pools) {}

    record ByMap(Map<String, HikariConfigMXBean> pools) {}

    static class IfPresent {
        @Autowired(required = false)
        HikariConfig pool;
    }

    @ParameterizedTest
    @ValueSource(classes = {ByProvider.class, ByOptional.class, ByList.class, ByMap.class, IfPresent.class})
    void anOptionalOneCountsOnlyInTheApplicationsOwnCode(Class<?> bean) {
        inLibrary
                .withUserConfiguration(bean)
                .run(context -> assertThat(context).hasSingleBean(MillpondDataSource.class));
        assertKeepsHikari(inApplication.withUserConfiguration(bean));
    }

    @AutoConfiguration(after = MillpondDataSourceAutoConfiguration.class)
    @AutoConfigurationPackage(basePackages = "org.acme")
    static class LaterPackage {}

    @Test
    void aLaterAutoConfigurationCanStillAddAPackage() {
        inLibrary
                .withUserConfiguration(ByProvider.class)
                .withConfiguration(AutoConfigurations.of(LaterPackage.class))
                .run(context ->
                        assertThat(AutoConfigurationPackages.get(context)).containsExactly("com.example", "org.acme"));
    }

    static class OwnConfig {
        @Bean
        HikariConfig template() {
            return new HikariConfig();
        }

        @Bean
        Integer poolSize(HikariConfig template) {
            return template.getMaximumPoolSize();
        }
    }

    static class MadeByHand {
        @Bean
        AsConfig product() {
            return new AsConfig(new HikariConfig());
        }
    }

    @EnableConfigurationProperties(Bound.Tenants.class)
    static class Bound {
        @ConfigurationProperties("app")
        record Tenants(@NestedConfigurationProperty HikariConfig defaults, Map<String, HikariConfig> each) {}
    }

    static class InAnotherProfile {
        @Bean
        @Profile("other")
        Integer poolSize(HikariDataSource pool) {
            return pool.getMaximumPoolSize();
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {OwnConfig.class, MadeByHand.class, Bound.class, InAnotherProfile.class})
    void namingHikarisClassesIsNotAskingForBootsPool(Class<?> bean) {
        inApplication
                .withUserConfiguration(bean)
                .run(context -> assertThat(context).hasSingleBean(MillpondDataSource.class));
    }

    private void assertKeepsHikari(ApplicationContextRunner application) {
        application.run(context -> assertThat(context).hasSingleBean(HikariDataSource.class));
        assertThat(logged.leftAlone()).singleElement().asString().containsPattern("the bean '.+' asks for a Hikari");
    }

    private static ApplicationContextRunner applicationIn(String base) {
        return DataSourceAutoConfigurationTest.application()
                .withInitializer(context ->
                        AutoConfigurationPackages.register((BeanDefinitionRegistry) context.getBeanFactory(), base));
    }
}
