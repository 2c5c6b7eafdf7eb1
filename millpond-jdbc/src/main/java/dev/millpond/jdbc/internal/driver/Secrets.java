package dev.millpond.jdbc.internal.driver;

import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Keeps passwords out of messages. Drivers quote the URL, and sometimes their properties, in their errors. */
public final class Secrets {
    private static final String KEY = "(?:pass|pwd|secret|token|credential)";
    private static final Pattern SECRET_KEY = Pattern.compile("(?i)" + KEY);
    /** A parameter, {@code user:password@host}, {@code user/password@host}, and Redis's {@code password@host}. */
    private static final List<Pattern> IN_URL = List.of(
            Pattern.compile("(?i)" + KEY + "\\w*\\s*=\\s*(\\{[^}]*}|[^&]+)"),
            Pattern.compile("(?i)" + KEY + "\\w*\\s*=\\s*([^&;,)]+)"),
            Pattern.compile("//[^/:@?]*:([^?]*)@"),
            Pattern.compile("//[^/:@?]*:([^/=]*)@"),
            Pattern.compile("^rediss?://([^:]*)@"),
            Pattern.compile("^(?:\\w+:)*+/{0,2}[^/@:?;=]+/([^?;=]*)@"),
            Pattern.compile("^jdbc:oracle:\\w+:[^/@]*/(.*)@"));

    /** A driver may split such a password where a URL's parts end, and quote one piece as a bad port or host. */
    private static final Pattern BEFORE_HOST =
            Pattern.compile("//[^/:@?]*:(?!\\d+/\\w+:[\\w.]+=)((?:(?![?;&][\\w.]+=(?![=@])).)*)@");

    private final List<String> secrets = new ArrayList<>();

    public Secrets(@Nullable String url, Properties properties, @Nullable String password) {
        add(password);
        properties.forEach((key, value) -> {
            if (SECRET_KEY.matcher(key.toString()).find() && !isSwitch(value.toString())) {
                add(value.toString());
            }
        });
        for (Pattern pattern : IN_URL) {
            for (Matcher found = pattern.matcher(url == null ? "" : url); found.find(); ) {
                add(found.group(1));
                try {
                    add(URLDecoder.decode(found.group(1), StandardCharsets.UTF_8));
                } catch (IllegalArgumentException ignored) {
                    // It was not encoded.
                }
            }
        }
        Matcher login = BEFORE_HOST.matcher(url == null ? "" : url);
        if (login.find()) {
            add(login.group(1));
            List.of(login.group(1).split("[/:,?#]", -1)).forEach(this::add);
        }
        secrets.sort(Comparator.comparingInt(String::length).reversed());
    }

    public String hide(String text) {
        String hidden = text;
        for (String secret : secrets) {
            hidden = hidden.replace(secret, "***");
        }
        return hidden;
    }

    /** The failure itself, or, if it or anything attached to it shows a secret, a copy that does not. */
    public SQLException hide(Exception failure) {
        if (!shows(failure, newSet())) {
            return failure instanceof SQLException sql ? sql : new SQLException(failure.toString(), failure);
        }
        return copy(failure, newSet());
    }

    private SQLException copy(Throwable failure, Set<Throwable> seen) {
        SQLException copy = failure instanceof SQLException sql
                ? new SQLException(hide(String.valueOf(sql.getMessage())), sql.getSQLState(), sql.getErrorCode())
                : new SQLException(failure.getClass().getName() + hide(detail(failure)));
        copy.setStackTrace(failure.getStackTrace());
        if (seen.add(failure) && failure.getCause() instanceof Throwable cause) {
            copy.initCause(shows(cause, newSet()) ? copy(cause, seen) : cause);
        }
        return copy;
    }

    /** Without the name of its class, which has the passwords {@code postgres} and {@code mysql} in it. */
    private static String detail(Throwable failure) {
        return failure.toString().replace(failure.getClass().getName(), "");
    }

    private static Set<Throwable> newSet() {
        return Collections.newSetFromMap(new IdentityHashMap<>());
    }

    private boolean shows(@Nullable Throwable failure, Set<Throwable> seen) {
        if (failure == null || !seen.add(failure)) {
            return false;
        }
        return secrets.stream().anyMatch(detail(failure)::contains)
                || shows(failure.getCause(), seen)
                || (failure instanceof SQLException sql && shows(sql.getNextException(), seen))
                || List.of(failure.getSuppressed()).stream().anyMatch(other -> shows(other, seen));
    }

    private void add(@Nullable String secret) {
        if (secret != null && !secret.isEmpty()) {
            secrets.add(secret);
        }
    }

    private static boolean isSwitch(String value) {
        return value.equals("true") || value.equals("false");
    }
}
