package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.core.type.MethodMetadata;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;
import org.springframework.util.ClassUtils;

/**
 * Keeps tests on Millpond under {@code AutoConfigureTestDatabase}, which slices such as {@code DataJpaTest} include.
 *
 * <p>It replaces the data source with an embedded database, unless that is a test's own (a container, say) and the
 * bean comes from a method of Boot's. So the starter's bean names Boot's method as its origin, and where the
 * replacement does happen, a pool goes in front of it.
 */
final class TestDatabases implements BeanDefinitionRegistryPostProcessor, Ordered, DisposableBean {
    private static final String NAME = "dataSource";

    private volatile @Nullable MillpondDataSource pool;

    /** Any order comes before Boot's replacement, which has none. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public void postProcessBeanDefinitionRegistry(BeanDefinitionRegistry registry) {
        boolean replaces = registry.containsBeanDefinition("nonTestEmbeddedDataSourceBeanFactoryPostProcessor");
        if (replaces && registry.getBeanDefinition(NAME) instanceof RootBeanDefinition ours) {
            ClassLoader loader = ClassUtils.getDefaultClassLoader();
            String boots = BootJdbc.find(loader).orElseThrow().prefix() + "DataSourceConfiguration$Generic";
            registry.removeBeanDefinition(NAME);
            registry.registerBeanDefinition(NAME, new AsBoots(ours, ClassUtils.resolveClassName(boots, loader)));
        }
    }

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        beans.addBeanPostProcessor(new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                return name.equals(NAME) && bean instanceof EmbeddedDatabase database ? poolFor(database, beans) : bean;
            }
        });
    }

    /** The other settings were written for another database, and may not even be valid on this one. */
    private MillpondDataSource poolFor(EmbeddedDatabase database, BeanFactory beans) {
        var pooled = new PooledDatabase(database);
        var ours = new PropertyBlock(BootsBinder.of(beans), DataSourceSettings.OURS).settings;
        for (String key : List.of("connection-sharing", "pipelining", "session-reset")) {
            if (ours.get(key) instanceof PropertyBlock.Entry entry) {
                pooled.set(key, entry.value());
            }
        }
        pool = pooled;
        return pooled;
    }

    @Override
    public void destroy() {
        if (pool instanceof MillpondDataSource open) {
            open.close();
        }
    }

    /** Tests may ask for the bean by either type. */
    private static final class PooledDatabase extends MillpondDataSource implements EmbeddedDatabase {
        private final EmbeddedDatabase database;

        PooledDatabase(EmbeddedDatabase database) {
            this.database = database;
            setDataSource(database);
            setMinimumIdle(0);
            setMaximumPoolSize(1_000); // The database that it stands in for has no limit.
        }

        @Override
        public void shutdown() {
            close();
            database.shutdown();
        }
    }

    @SuppressWarnings("serial")
    private static final class AsBoots extends RootBeanDefinition implements AnnotatedBeanDefinition {
        private final AnnotationMetadata origin;

        AsBoots(RootBeanDefinition ours, Class<?> origin) {
            super(ours);
            this.origin = AnnotationMetadata.introspect(origin);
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
}
