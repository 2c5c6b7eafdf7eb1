package dev.millpond.spring;

import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** Boot's JDBC auto-configuration classes. Boot 4 moved them, so one jar can reach them only by name. */
record BootJdbc(String prefix, @Nullable ClassLoader loader) {
    static final String V3 = "org.springframework.boot.autoconfigure.jdbc.";
    static final String V4 = "org.springframework.boot.jdbc.autoconfigure.";

    static Optional<BootJdbc> find(@Nullable ClassLoader loader) {
        return Stream.of(V4, V3)
                .filter(prefix -> ClassUtils.isPresent(prefix + "DataSourceAutoConfiguration", loader))
                .map(prefix -> new BootJdbc(prefix, loader))
                .findFirst();
    }

    String autoConfiguration() {
        return prefix + "DataSourceAutoConfiguration";
    }

    /** The {@code JdbcConnectionDetails} that read {@code spring.datasource.*}. */
    String defaultDetails() {
        return prefix + "PropertiesJdbcConnectionDetails";
    }

    Class<?> detailsType() {
        return ClassUtils.resolveClassName(prefix + "JdbcConnectionDetails", loader);
    }

    private Class<?> propertiesType() {
        return ClassUtils.resolveClassName(prefix + "DataSourceProperties", loader);
    }

    Details details(BeanFactory beans) {
        Object bean = beans.getBean(detailsType());
        Object properties = beans.getBean(propertiesType());
        return new Details(this, bean, properties);
    }

    /** A {@code JdbcConnectionDetails} bean, and the {@code DataSourceProperties} bean that Boot's pool would get. */
    record Details(BootJdbc boot, Object bean, Object properties) {
        boolean areFromProperties() {
            return bean.getClass().getName().equals(boot.defaultDetails());
        }

        /** What Boot would give its pool, with the embedded database's defaults. */
        @Nullable
        String get(String property) {
            return read(boot.detailsType(), bean, property);
        }

        /** What the application set, with no defaults. */
        @Nullable
        String given(String property) {
            String value = read(boot.propertiesType(), properties, property);
            return StringUtils.hasText(value) ? value : null;
        }

        private static @Nullable String read(Class<?> type, Object bean, String property) {
            return (String) ReflectionUtils.invokeMethod(ClassUtils.getMethod(type, "get" + property), bean);
        }
    }
}
