package dev.millpond.spring;

import java.lang.reflect.Method;
import java.util.Optional;
import org.springframework.aot.AotDetector;
import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.context.properties.bind.Binder;

/** Questions about where a bean came from, and when it was chosen. */
final class Beans {
    private Beans() {}

    /** Whether one of Boot's auto-configurations defined it. */
    static boolean isBoots(ConfigurableListableBeanFactory beans, String name) {
        if (!beans.containsBeanDefinition(name)) {
            return false;
        }
        String maker = switch (beans.getBeanDefinition(name)) {
            case AnnotatedBeanDefinition annotated -> annotated.getMetadata().getClassName();
            // One that was generated ahead of time has no metadata.
            case RootBeanDefinition root
            when root.getResolvedFactoryMethod() instanceof Method method ->
                method.getDeclaringClass().getName();
            case BeanDefinition other -> other.getBeanClassName();
        };
        return maker != null && maker.startsWith("org.springframework.boot.");
    }

    /** With Spring AOT, the settings and definitions that led to a bean of Boot's are no longer to be seen. */
    static Optional<String> chosenAtBuildTime() {
        return AotDetector.useGeneratedArtifacts()
                ? Optional.of("Spring AOT chose it in the build. For the reason, start with that build's settings and"
                        + " without spring.aot.enabled.")
                : Optional.empty();
    }

    /** Call from a bean that {@code key} switches off, so that a switch that came too late does not pass unseen. */
    static void warnIfSwitchedOff(Binder binder, String key) {
        if (!binder.bind(key, Boolean.class).orElseGet(() -> true)) {
            Log.warn(key + "=false is ignored: the beans were chosen before it was read. Set it in"
                    + " application.properties, and with Spring AOT build the application again.");
        }
    }
}
