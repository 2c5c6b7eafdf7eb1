package dev.millpond.spring;

import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.annotation.Bean;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.core.type.MethodMetadata;
import org.springframework.util.ClassUtils;

/**
 * The definition of the starter's pool, with a method of Boot's as its origin. That is how Boot's test support and
 * DevTools tell an auto-configured data source from the application's own.
 */
@SuppressWarnings("serial")
final class AsBoots extends RootBeanDefinition implements AnnotatedBeanDefinition {
    private final AnnotationMetadata origin;

    private AsBoots(RootBeanDefinition ours, Class<?> origin) {
        super(ours);
        this.origin = AnnotationMetadata.introspect(origin);
    }

    static void redefine(BeanDefinitionRegistry registry, String name, @Nullable ClassLoader loader) {
        if (registry.getBeanDefinition(name) instanceof RootBeanDefinition ours) {
            String boots = BootJdbc.find(loader).orElseThrow().prefix() + "DataSourceConfiguration$Generic";
            registry.removeBeanDefinition(name);
            registry.registerBeanDefinition(name, new AsBoots(ours, ClassUtils.resolveClassName(boots, loader)));
        }
    }

    @Override
    public AnnotationMetadata getMetadata() {
        return origin;
    }

    @Override
    public MethodMetadata getFactoryMethodMetadata() {
        return origin.getAnnotatedMethods(Bean.class.getName()).iterator().next();
    }
}
