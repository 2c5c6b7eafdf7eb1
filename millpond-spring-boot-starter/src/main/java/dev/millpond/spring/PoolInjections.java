package dev.millpond.spring;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.ConstructorArgumentValues.ValueHolder;
import org.springframework.beans.factory.config.DependencyDescriptor;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.context.properties.bind.BindMethod;
import org.springframework.context.annotation.ScannedGenericBeanDefinition;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.type.MethodMetadata;
import org.springframework.util.ClassUtils;

/**
 * Finds a bean into which Spring would inject Boot's pool by one of that pool's own types. It reads definitions and
 * classes, and makes no bean.
 *
 * <p>A bean that can do without the pool counts only if it is the application's. A library's is there for whichever
 * pool it finds, and would otherwise switch the starter off for all of its users.
 */
record PoolInjections(ConfigurableListableBeanFactory beans, Class<?> pool) {
    private static final List<String> INJECTING = List.of(
            Autowired.class.getName(),
            "org.springframework.beans.factory.annotation.Value",
            "jakarta.inject.Inject",
            "jakarta.annotation.Resource",
            // Spring 6 still honours these two, though not javax.inject.Provider.
            "javax.inject.Inject",
            "javax.annotation.Resource");

    private static final Set<String> HOLDERS = Set.of(
            Optional.class.getName(),
            "org.springframework.beans.factory.ObjectProvider",
            "org.springframework.beans.factory.ObjectFactory",
            "jakarta.inject.Provider");

    Optional<String> firstBean() {
        return Arrays.stream(beans.getBeanDefinitionNames())
                .filter(name -> asks(beans.getBeanDefinition(name)))
                .findFirst();
    }

    private boolean asks(BeanDefinition definition) {
        try {
            return pointsOf(definition)
                    .filter(point -> onlyThePoolIs(point.wanted()))
                    .anyMatch(point -> point.isRequired() || isApplications(definition, point));
        } catch (LinkageError | TypeNotPresentException e) {
            return false; // If the bean is ever made, Spring reports that.
        }
    }

    private Stream<Point> pointsOf(BeanDefinition definition) {
        if (definition instanceof AnnotatedBeanDefinition annotated
                && annotated.getFactoryMethodMetadata() instanceof MethodMetadata factory) {
            Stream<Point> arguments = load(factory.getDeclaringClassName())
                    .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
                    .filter(method -> method.getName().equals(factory.getMethodName()))
                    .flatMap(method -> parameters(method, false));
            // The method calls its product's constructor itself.
            return Stream.concat(arguments, load(factory.getReturnTypeName()).flatMap(PoolInjections::members));
        }
        // Boot fills such a constructor with properties, not with beans.
        boolean constructorBound = definition.getAttribute(BindMethod.class.getName()) == BindMethod.VALUE_OBJECT;
        return load(definition.getBeanClassName())
                .flatMap(type -> constructorBound ? members(type) : Stream.concat(constructors(type), members(type)));
    }

    private Stream<Class<?>> load(@Nullable String className) {
        try {
            return className == null || className.startsWith("org.springframework.")
                    ? Stream.of()
                    : Stream.of(ClassUtils.forName(className, beans.getBeanClassLoader()));
        } catch (ClassNotFoundException e) {
            return Stream.of();
        }
    }

    private static Stream<Point> constructors(Class<?> type) {
        return Arrays.stream(type.getDeclaredConstructors()).flatMap(constructor -> parameters(constructor, false));
    }

    private static Stream<Point> members(Class<?> bean) {
        return Stream.<Class<?>>iterate(bean, type -> type != null && type != Object.class, Class::getSuperclass)
                .flatMap(type -> Stream.concat(
                        Arrays.stream(type.getDeclaredFields())
                                .filter(PoolInjections::isInjected)
                                .map(PoolInjections::field),
                        Arrays.stream(type.getDeclaredMethods())
                                .filter(PoolInjections::isInjected)
                                .flatMap(method -> parameters(method, true))));
    }

    private static Point field(Field field) {
        return new Point(new DependencyDescriptor(field, isRequired(field)), field.getDeclaringClass(), true);
    }

    private static Stream<Point> parameters(Executable member, boolean needsElements) {
        return IntStream.range(0, member.getParameterCount())
                .mapToObj(i -> new DependencyDescriptor(
                        MethodParameter.forExecutable(member, i),
                        isRequired(member) && isRequired(member.getParameters()[i])))
                .map(dependency -> new Point(dependency, member.getDeclaringClass(), needsElements));
    }

    private static boolean isInjected(AnnotatedElement member) {
        return member.getAnnotations().length > 0
                && INJECTING.stream().anyMatch(MergedAnnotations.from(member)::isPresent);
    }

    private static boolean isRequired(AnnotatedElement element) {
        Autowired autowired = element.getAnnotation(Autowired.class);
        return autowired == null || autowired.required();
    }

    /** A {@code HikariDataSource} is also a {@code HikariConfig}, but so is one that the application declares. */
    private boolean onlyThePoolIs(Class<?> type) {
        if (!type.isAssignableFrom(pool) || !type.getPackageName().equals(pool.getPackageName())) {
            return false;
        }
        return List.of(beans.getBeanNamesForType(DataSource.class, true, false))
                .containsAll(List.of(beans.getBeanNamesForType(type, true, false)));
    }

    private boolean isApplications(BeanDefinition definition, Point point) {
        return definition instanceof ScannedGenericBeanDefinition
                || basePackages().stream()
                        .anyMatch(base -> point.owner().getName().startsWith(base + "."));
    }

    /** Boot's accessors make the bean, which would then miss the packages that later auto-configurations add. */
    private List<String> basePackages() {
        String name = AutoConfigurationPackages.class.getName();
        if (!beans.containsBeanDefinition(name)) {
            // Any that this finds is a parent context's, and complete.
            return AutoConfigurationPackages.has(beans) ? AutoConfigurationPackages.get(beans) : List.of();
        }
        ValueHolder argument =
                beans.getBeanDefinition(name).getConstructorArgumentValues().getIndexedArgumentValue(0, String[].class);
        return argument != null && argument.getValue() instanceof String[] packages ? List.of(packages) : List.of();
    }

    /** @param needsElements Spring gives an empty collection to a constructor or factory, but not to a field or setter */
    private record Point(DependencyDescriptor dependency, Class<?> owner, boolean needsElements) {
        Class<?> wanted() {
            return element(dependency.getResolvableType()).toClass();
        }

        boolean isRequired() {
            Class<?> type = dependency.getDependencyType();
            return dependency.isRequired() && !HOLDERS.contains(type.getName()) && (needsElements || type == wanted());
        }

        private static ResolvableType element(ResolvableType type) {
            ResolvableType held = HOLDERS.contains(type.toClass().getName()) ? type.getGeneric(0) : type;
            if (held.isArray()) {
                return held.getComponentType();
            }
            if (Map.class.isAssignableFrom(held.toClass())) {
                return held.asMap().getGeneric(1);
            }
            return Collection.class.isAssignableFrom(held.toClass())
                    ? held.asCollection().getGeneric(0)
                    : held;
        }
    }
}
