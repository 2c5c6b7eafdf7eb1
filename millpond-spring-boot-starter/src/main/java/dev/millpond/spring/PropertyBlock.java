package dev.millpond.spring;

import dev.millpond.jdbc.MillpondConfig;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.handler.IgnoreTopLevelConverterNotFoundBindHandler;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName.Form;
import org.springframework.boot.origin.PropertySourceOrigin;

/**
 * The properties below one prefix, sorted by what they are to a pool. Boot's binder looks up each setting, so that
 * spellings, precedence and conversions are those that HikariCP got. Only the rest is found by listing the keys.
 */
final class PropertyBlock {
    private static final Pattern DRIVER_PROPERTY = Pattern.compile("(?i)data[-_.]?source[-_.]?properties\\.(.+)");
    private static final String DRIVER_PROPERTIES = "data-source-properties";

    /** Each setting's name, with dashes, and its type. */
    private static final Map<String, Class<?>> TYPES = new TreeMap<>();

    static {
        for (Method method : MillpondConfig.class.getMethods()) {
            if (method.getName().matches("set.+") && method.getParameterCount() == 1) {
                String name = method.getName().substring(3).replaceAll("(?<=[a-z])(?=[A-Z])", "-");
                TYPES.put(name.toLowerCase(Locale.ROOT), method.getParameterTypes()[0]);
            }
        }
    }

    /**
     * @param key what follows the prefix
     * @param written the whole name as it stands in its source, such as an environment variable's
     */
    record Entry(String key, String written, Object value) {
        /** The variable ..._MAXIMUM_POOL_SIZE arrives as maximum.pool.size. */
        boolean isVariable() {
            return !written.contains(".");
        }

        @Override
        public String toString() {
            return written; // The value may be a password.
        }
    }

    final Map<String, Entry> settings = new LinkedHashMap<>();
    final Map<Object, Object> driverProperties = new LinkedHashMap<>();
    final List<Entry> others = new ArrayList<>();

    private final Binder binder;
    private final ConfigurationPropertyName prefix;

    PropertyBlock(Binder binder, String prefix) {
        this(binder, ConfigurationPropertyName.of(prefix), new IgnoreTopLevelConverterNotFoundBindHandler());
    }

    /** @param observer hears of every property, as it would in Boot's own binding */
    PropertyBlock(Binder binder, ConfigurationPropertyName prefix, BindHandler observer) {
        this.binder = binder;
        this.prefix = prefix;
        TYPES.forEach(this::lookUp);
        for (Entry entry : read(prefix, Bindable.mapOf(String.class, String.class), observer)) {
            Matcher driverProperty = DRIVER_PROPERTY.matcher(entry.key());
            if (driverProperty.matches()) {
                driverProperties.putIfAbsent(driverProperty.group(1), entry.value());
            } else if (!wasLookedUp(entry)) {
                others.add(entry);
            }
        }
    }

    boolean isEmpty() {
        return settings.isEmpty() && driverProperties.isEmpty() && others.isEmpty();
    }

    List<Entry> entries() {
        var all = new ArrayList<>(settings.values());
        all.addAll(others);
        return all;
    }

    static String plain(String key) {
        return key.replaceAll("[-_.]", "").toLowerCase(Locale.ROOT);
    }

    /** Whether the entry is one that the lookup found, or another spelling of it in a source that ranks lower. */
    private boolean wasLookedUp(Entry entry) {
        String key = entry.key().replaceFirst("\\.\\d+$", "");
        return (entry.isVariable() || !key.contains("."))
                && Stream.concat(settings.keySet().stream(), Stream.of(DRIVER_PROPERTIES))
                        .anyMatch(name -> plain(name).equals(plain(key)));
    }

    private void lookUp(String key, Class<?> type) {
        ConfigurationPropertyName name = prefix.append(key);
        if (type == List.class) {
            binder.bind(name, Bindable.listOf(String.class))
                    .ifBound(list -> settings.put(key, new Entry(key, name.toString(), list)));
            return;
        }
        for (Entry text : read(name, Bindable.of(String.class), BindHandler.DEFAULT)) {
            if (key.equals(DRIVER_PROPERTIES)) {
                // All of them in one text, a line each.
                binder.bind(name, Bindable.of(Properties.class))
                        .ifBound(properties -> properties.forEach(driverProperties::putIfAbsent));
            } else {
                settings.put(key, new Entry(key, text.written(), converted(name, type, text.value())));
            }
        }
    }

    /** Spring reads "yes" and "on" as true. What it cannot read stays text, for the pool to refuse in its own words. */
    private Object converted(ConfigurationPropertyName name, Class<?> type, Object text) {
        try {
            return type == boolean.class || type == int.class
                    ? binder.bind(name, Bindable.of(type)).get()
                    : text;
        } catch (BindException e) {
            return text;
        }
    }

    private List<Entry> read(ConfigurationPropertyName root, Bindable<?> shape, BindHandler observer) {
        List<Entry> entries = new ArrayList<>();
        binder.bind(root, shape, new AbstractBindHandler(observer) {
            @Override
            public Object onSuccess(
                    ConfigurationPropertyName name, Bindable<?> target, BindContext context, Object result) {
                if (result instanceof String && context.getConfigurationProperty() instanceof ConfigurationProperty p) {
                    String key = IntStream.range(prefix.getNumberOfElements(), name.getNumberOfElements())
                            .mapToObj(i -> name.getElement(i, Form.ORIGINAL))
                            .collect(Collectors.joining("."));
                    entries.add(new Entry(key, written(p), result));
                }
                super.onSuccess(name, target, context, result);
                return result;
            }
        });
        return entries;
    }

    static String written(ConfigurationProperty property) {
        return property.getOrigin() instanceof PropertySourceOrigin origin
                ? origin.getPropertyName()
                : property.getName().toString();
    }
}
