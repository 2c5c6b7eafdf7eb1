package dev.millpond.spring;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindingPostProcessor;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Role;

/**
 * Finds the binder that Boot uses for {@code ConfigurationProperties}. Unlike one made from the environment, it sees
 * the files of a {@code PropertySourcesPlaceholderConfigurer} and the application's converters. Boot shows it only to
 * an advisor during a binding, so this has a throwaway object bound. Import it wherever {@link #of} is called.
 */
@Role(BeanDefinition.ROLE_INFRASTRUCTURE)
@EnableConfigurationProperties
final class BootsBinder implements ConfigurationPropertiesBindHandlerAdvisor {
    @ConfigurationProperties("millpond")
    private static final class Probe {
        @Nullable
        Binder binder;
    }

    static Binder of(BeanFactory beans) {
        var probe = new Probe();
        beans.getBean(ConfigurationPropertiesBindingPostProcessor.BEAN_NAME, BeanPostProcessor.class)
                .postProcessBeforeInitialization(probe, Probe.class.getName());
        return Objects.requireNonNull(probe.binder, "Boot's binder");
    }

    @Override
    public BindHandler apply(BindHandler boots) {
        return new BeanBindHandler(boots, (bean, prefix, binder) -> {
            if (bean instanceof Probe probe) {
                probe.binder = binder;
            }
            return bean instanceof Probe;
        });
    }
}
