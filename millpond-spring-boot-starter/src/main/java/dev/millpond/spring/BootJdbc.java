package dev.millpond.spring;

import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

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

    Details details(BeanFactory beans) {
        Class<?> type = detailsType();
        Object bean = beans.getBean(type);
        return new Details(type, bean, bean.getClass().getName().equals(defaultDetails()));
    }

    /** A {@code JdbcConnectionDetails} bean. */
    record Details(Class<?> type, Object bean, boolean areFromProperties) {
        @Nullable
        String get(String property) {
            return (String) ReflectionUtils.invokeMethod(ClassUtils.getMethod(type, "get" + property), bean);
        }
    }
}
