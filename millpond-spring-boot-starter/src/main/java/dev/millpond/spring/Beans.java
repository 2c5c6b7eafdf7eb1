package dev.millpond.spring;

import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Questions about where a bean came from. */
final class Beans {
    private Beans() {}

    /** Whether one of Boot's auto-configurations defined it. */
    static boolean isBoots(ConfigurableListableBeanFactory beans, String name) {
        if (!beans.containsBeanDefinition(name)) {
            return false;
        }
        var definition = beans.getBeanDefinition(name);
        String maker = definition instanceof AnnotatedBeanDefinition annotated
                ? annotated.getMetadata().getClassName()
                : definition.getBeanClassName();
        return maker != null && maker.startsWith("org.springframework.boot.");
    }
}
