package dev.millpond.jdbc;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Gives one block of settings the meaning that it has on HikariCP, which replaces or overlooks much that the setters
 * refuse. Each such case is one warning, under the key as it was written. The rules are those of HikariCP 7's {@code
 * HikariConfig.validateNumerics} and {@code PropertyElf}, and of Spring Boot's binder, which skips unknown keys.
 */
final class HikariSettings {
    private static final Pattern SPRING_KEY = Pattern.compile("(?i)(?:.*?[._])??hikari[._](.+)");
    private static final Set<String> SWITCHES =
            Set.of("autocommit", "readonly", "registermbeans", "isolateinternalqueries", "allowpoolsuspension");

    /** Nothing that an application can observe depends on these. */
    private static final Set<String> NEEDLESS =
            Set.of("threadfactory", "scheduledexecutor", "healthcheckproperties", "logintimeout", "logwriter");

    private static final Set<String> MAY_BE_NEGATIVE = Set.of("maxlifetime", "keepalivetime", "leakdetectionthreshold");

    private static final long DEFAULT_LIFETIME = 1_800_000;
    private static final long DEFAULT_IDLE_TIMEOUT = 600_000;

    private final MillpondConfig config;
    private final Consumer<String> warnings;

    /** How each setting of this block was written, and where. */
    private final Map<String, String> labels = new HashMap<>();

    /** Times that the setters may refuse, held until the whole block is known. */
    private final Map<String, Long> times = new HashMap<>();

    HikariSettings(MillpondConfig config, Consumer<String> warnings) {
        this.config = config;
        this.warnings = warnings;
    }

    void set(String where, String written, Object value) {
        Matcher spring = SPRING_KEY.matcher(written);
        if (!spring.matches()) {
            set(where + written, written, value, false);
            return;
        }
        try {
            set(where + written, spring.group(1), value, true);
        } catch (IllegalArgumentException refusal) {
            throw new IllegalArgumentException(written + ": " + refusal.getMessage(), refusal);
        }
    }

    private void set(String label, String name, Object value, boolean fromSpring) {
        String key = Binding.plain(name.strip());
        String head = key.split("\\.", 2)[0];
        if (NEEDLESS.contains(head)) {
            warnings.accept(label + " is ignored. " + Binding.insteadOf(head).orElseThrow());
        } else if (fromSpring && springSkips(key, head)) {
            warnings.accept(label + " is ignored, as it is by HikariCP. " + adviceFor(name, head));
        } else if (!fromSpring
                && SWITCHES.contains(key)
                && !value.toString().strip().matches("(?i)true|false")) {
            warnings.accept(label + " is neither true nor false, so it is false, as on HikariCP.");
            Binding.set(config, name, false);
        } else if (MAY_BE_NEGATIVE.contains(key)) {
            times.put(key, Binding.millis(name, value.toString().strip()));
            labels.put(key, label);
        } else {
            Binding.set(config, name, value);
            labels.put(key, label);
        }
    }

    private static boolean springSkips(String key, String head) {
        if (!key.equals(head)) {
            return !head.equals("datasourceproperties") && !head.equals("credentials");
        }
        // HikariCP has no url, and honouring one could lead to another database.
        return key.equals("url") || !Binding.knows(key);
    }

    private static String adviceFor(String name, String head) {
        String driver = "A property of the driver goes under data-source-properties.";
        return switch (head) {
            case "url" -> "Did you mean jdbcUrl?";
            case "datasource" -> driver;
            default ->
                Binding.nearest(name.replace('.', '-'))
                        .map(near -> "Did you mean " + near + "?")
                        .orElse(driver);
        };
    }

    /** Applies the limits that settings put on each other. It changes only those that this block gave. */
    void finish() {
        long lifetime = times.getOrDefault("maxlifetime", config.getMaxLifetime());
        settle("maxlifetime", lifetime, lifetime < 30_000, DEFAULT_LIFETIME, "under 30 s", config::setMaxLifetime);
        long limit = config.getMaxLifetime() == 0 ? Long.MAX_VALUE : config.getMaxLifetime();

        long keepalive = times.getOrDefault("keepalivetime", 0L);
        boolean unfit = keepalive < 30_000 || keepalive >= limit;
        settle("keepalivetime", keepalive, unfit, 0, "under 30 s or not under maxLifetime", config::setKeepaliveTime);

        // A block that reclaims leaks was written for Millpond, and needs its threshold.
        long leak = times.getOrDefault("leakdetectionthreshold", 0L);
        unfit = leak < 0 || (!config.isReclaimLeaks() && (leak < 2_000 || leak > limit));
        settle(
                "leakdetectionthreshold",
                leak,
                unfit,
                0,
                "under 2 s or over maxLifetime",
                config::setLeakDetectionThreshold);

        int most = config.getMaximumPoolSize();
        if (labels.containsKey("minimumidle") && config.getMinimumIdle() > most) {
            warnings.accept(labels.get("minimumidle") + " is " + config.getMinimumIdle() + ", above maximumPoolSize ("
                    + most + "), so it is the maximum, as on HikariCP.");
            config.setMinimumIdle(-1);
        }

        long idle = config.getIdleTimeout();
        if (config.getMinimumIdle() < most && idle > limit - 1_000) {
            settle("idletimeout", idle, true, 0, "near or over maxLifetime", config::setIdleTimeout);
        } else if (config.getMinimumIdle() < most && idle < 10_000) {
            settle("idletimeout", idle, true, DEFAULT_IDLE_TIMEOUT, "under 10 s", config::setIdleTimeout);
        }
    }

    private void settle(String key, long given, boolean unfit, long instead, String why, LongConsumer setter) {
        if (!(labels.get(key) instanceof String label)) {
            return;
        }
        if (given != 0 && unfit) {
            warnings.accept(label + " is " + given + " ms, which is " + why + ", so it is "
                    + (instead == 0 ? "off" : instead / 60_000 + " minutes") + ", as on HikariCP.");
            setter.accept(instead);
        } else {
            setter.accept(given);
        }
    }
}
