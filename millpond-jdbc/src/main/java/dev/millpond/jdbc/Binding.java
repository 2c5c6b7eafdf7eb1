package dev.millpond.jdbc;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Finds the setter for a setting's name, and turns text into its argument. No error shows a password. */
final class Binding {
    private static final Pattern TIME = Pattern.compile("([-+]?\\d+)\\h*(ms|s|m|h|d|)");
    private static final Map<String, Method> SETTERS = new TreeMap<>();

    static {
        for (Method method : MillpondConfig.class.getMethods()) {
            if (method.getName().startsWith("set") && method.getParameterCount() == 1) {
                SETTERS.put(plain(nameOf(method)), method);
            }
        }
    }

    private Binding() {}

    static void set(MillpondConfig config, String name, Object value) {
        String[] parts = name.strip().split("\\.", 2);
        String key = plain(parts[0]);
        if (parts.length == 2 && (key.equals("datasource") || key.equals("datasourceproperties"))) {
            if (parts[1].isEmpty()) {
                throw new IllegalArgumentException(name + " lacks the name of a driver property after the dot.");
            }
            config.addDataSourceProperty(parts[1], value);
            return;
        }
        insteadOf(key).ifPresent(advice -> {
            throw new IllegalArgumentException(name + " is a HikariCP setting that Millpond cannot honour. " + advice);
        });
        Method setter = SETTERS.get(key);
        if (setter == null || parts.length == 2) {
            throw new IllegalArgumentException(name + " is not a setting. "
                    + nearest(name)
                            .map(near -> "Did you mean " + near + "?")
                            .orElse("If it is a property of the driver, write dataSource." + name + "."));
        }
        try {
            setter.invoke(config, argument(nameOf(setter), setter.getParameterTypes()[0], value));
        } catch (InvocationTargetException e) {
            throw e.getCause() instanceof RuntimeException refusal ? refusal : new IllegalStateException(e);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Whether the name is a setting or looks like one, so that it is safe to show. */
    static boolean resemblesSetting(String name) {
        return knows(plain(name.split("\\.", 2)[0])) || nearest(name).isPresent();
    }

    /** Whether the {@linkplain #plain plain} name is a setting here or on HikariCP. */
    static boolean knows(String key) {
        return SETTERS.containsKey(key) || insteadOf(key).isPresent();
    }

    /** What to do in place of each HikariCP setting that has no setter here. */
    static Optional<String> insteadOf(String key) {
        return Optional.ofNullable(
                switch (key) {
                    case "metricregistry", "metricstrackerfactory" ->
                        "Use PoolMetrics from millpond-micrometer, or add a PoolListener.";
                    case "healthcheckregistry", "healthcheckproperties" ->
                        "Have your health check call Connection.isValid.";
                    case "threadfactory", "scheduledexecutor" -> "Remove it: the pool has threads of its own.";
                    case "exceptionoverride", "exceptionoverrideclassname" ->
                        "Remove it: the pool itself finds out whether an error has ended the session.";
                    case "credentials" -> "Set username and password.";
                    case "credentialsproviderclassname" -> "Call setCredentialsProvider.";
                    case "logintimeout" -> "Set connectionTimeout, which covers the login.";
                    case "logwriter" -> "Remove it: the pool logs through System.Logger.";
                    default -> null;
                });
    }

    private static Object argument(String name, Class<?> type, Object value) {
        String text = value.toString().strip();
        if (type == String.class) {
            if (name.equals("password")) {
                return value instanceof char[] letters ? new String(letters) : value.toString();
            }
            return text;
        } else if (type.isInstance(value)) {
            return value;
        } else if (type == long.class) {
            return millis(name, text);
        } else if (type == int.class) {
            try {
                return Integer.valueOf(text);
            } catch (NumberFormatException ignored) {
                throw invalid(name, text, "a whole number of at most " + Integer.MAX_VALUE);
            }
        } else if (type == boolean.class) {
            return oneOf(name, text, List.of(true, false));
        } else if (type == List.class) {
            return text.isEmpty() ? List.of() : List.of(text.split("\\s*,\\s*", -1));
        } else if (type.isEnum()) {
            return oneOf(name, text, Arrays.asList(type.getEnumConstants()));
        }
        throw new IllegalArgumentException(name + " takes a " + type.getSimpleName() + " object, so set it in code"
                + (name.startsWith("dataSource") ? ", or use dataSourceClassName and dataSource.* keys." : "."));
    }

    static long millis(String name, String text) {
        Matcher time = TIME.matcher(text.toLowerCase(Locale.ROOT));
        try {
            if (!time.matches()) {
                return MillpondBuilder.millis(Duration.parse(text));
            }
            long unit = switch (time.group(2)) {
                case "s" -> 1_000;
                case "m" -> 60_000;
                case "h" -> 3_600_000;
                case "d" -> 86_400_000;
                default -> 1;
            };
            return Math.multiplyExact(Long.parseLong(time.group(1)), unit);
        } catch (DateTimeParseException | NumberFormatException | ArithmeticException ignored) {
            throw invalid(name, text, "milliseconds, or a whole number with ms, s, m, h or d, such as 30s");
        }
    }

    private static Object oneOf(String name, String text, List<?> choices) {
        for (Object choice : choices) {
            if (choice.toString().equalsIgnoreCase(text)) {
                return choice;
            }
        }
        throw invalid(name, text, "one of " + choices);
    }

    private static IllegalArgumentException invalid(String name, String text, String wanted) {
        // A stray backslash joins the next line to this value, and that line may hold a password.
        String shown = text.replaceFirst("(?s)([=:]).+", "$1...");
        return new IllegalArgumentException(name + " is \"" + shown + "\", but must be " + wanted + ".");
    }

    /** The closest name, if fewer than half of the letters differ. A prefix such as "hikari." is overlooked. */
    static Optional<String> nearest(String name) {
        String key = plain(name.substring(name.lastIndexOf('.') + 1));
        return SETTERS.entrySet().stream()
                .filter(known -> 2 * distance(key, known.getKey())
                        <= Math.max(key.length(), known.getKey().length()))
                .min(Comparator.comparingInt(known -> distance(key, known.getKey())))
                .map(known -> nameOf(known.getValue()));
    }

    /** Levenshtein's distance. */
    private static int distance(String from, String to) {
        int[] row = IntStream.rangeClosed(0, to.length()).toArray();
        for (int i = 0; i < from.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 1; j <= to.length(); j++) {
                int replace = diagonal + (from.charAt(i) == to.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(replace, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[to.length()];
    }

    static String plain(String name) {
        return name.replace("-", "").replace("_", "").toLowerCase(Locale.ROOT);
    }

    private static String nameOf(Method setter) {
        return Character.toLowerCase(setter.getName().charAt(3))
                + setter.getName().substring(4);
    }
}
