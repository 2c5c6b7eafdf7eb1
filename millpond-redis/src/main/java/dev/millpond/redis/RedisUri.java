package dev.millpond.redis;

import java.lang.System.Logger.Level;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisProtocol;

/** Applies a URI to a builder. Its errors quote no part of the URI, since a password may have strayed into any. */
final class RedisUri {
    /** {@link URI} itself finds no host in a name with an underscore, which containers often have. */
    private static final Pattern AUTHORITY = Pattern.compile(
            "(?:(?<user>[^:]*):(?<password>.*)@)?(?:\\[(?<ipv6>[^\\]]+)]|(?<host>[^:@]*))(?::(?<port>\\d{1,5}))?");

    private static final System.Logger LOG = System.getLogger(RedisUri.class.getName());

    private RedisUri() {}

    static void apply(String text, MillpondRedisBuilder builder) {
        URI uri;
        try {
            uri = new URI(text);
        } catch (URISyntaxException e) {
            throw invalid(e.getReason() + " at index " + e.getIndex());
        }
        Matcher authority = AUTHORITY.matcher(uri.getRawAuthority() == null ? "" : uri.getRawAuthority());
        String query = Objects.requireNonNullElse(uri.getRawQuery(), "");
        String fragment = Objects.requireNonNullElse(uri.getRawFragment(), "");
        // A late @ means that a password holds a ? or #, and that what looks like the host is the user.
        if (uri.isOpaque()
                || !authority.matches()
                || (authority.group("password") == null && (query + fragment).contains("@"))) {
            throw invalid("its login, host or port is malformed");
        }
        switch (String.valueOf(uri.getScheme()).toLowerCase(Locale.ROOT)) {
            case "redis" -> applyServer(uri, authority, builder);
            case "rediss" -> applyServer(uri, authority, builder.tls());
            case "unix" -> {
                if (uri.getPath().isEmpty() || !"".equals(authority.group("host"))) {
                    throw invalid("it needs the absolute path of the socket");
                }
                builder.unixSocket(Path.of(uri.getPath()));
            }
            default -> throw invalid("its scheme is not redis, rediss or unix");
        }
        if (authority.group("password") != null) {
            String user = decode(authority.group("user"));
            String password = decode(authority.group("password"));
            if (user.isEmpty()) {
                builder.password(password);
            } else {
                builder.user(user, password);
            }
        }
        for (String option : query.split("&", -1)) {
            if (!option.isEmpty()) {
                applyOption(option, builder);
            }
        }
        if (!fragment.isEmpty()) {
            ignore("what follows the #", fragment);
        }
    }

    private static void applyServer(URI uri, Matcher authority, MillpondRedisBuilder builder) {
        String host = authority.group("ipv6") != null ? authority.group("ipv6") : authority.group("host");
        if (host.isEmpty()) {
            throw invalid("it has no host");
        }
        if (uri.getPath().length() > 1) {
            builder.database(database(uri.getPath().substring(1)));
        }
        String port = authority.group("port");
        builder.server(host, port == null ? Protocol.DEFAULT_PORT : Integer.parseInt(port));
    }

    private static void applyOption(String option, MillpondRedisBuilder builder) {
        String[] parts = option.split("=", 2);
        String name = parts[0].toLowerCase(Locale.ROOT);
        String value = parts.length == 2 ? parts[1] : "";
        switch (name) {
            case "protocol" ->
                builder.protocol(
                        switch (value) {
                            case "2" -> RedisProtocol.RESP2;
                            case "3" -> RedisProtocol.RESP3;
                            default -> throw invalid("its protocol is neither 2 nor 3");
                        });
            case "db", "database" -> builder.database(database(value));
            // Ignoring these would log in as someone else, or send in the clear what was meant to be encrypted.
            case "password" -> throw invalid("its password belongs before the host");
            case "ssl", "tls" -> {
                if (value.matches("(?i)false|no|off|0")) {
                    ignore("the option " + name, name);
                } else {
                    builder.tls();
                }
            }
            // Without a value, it may be a piece of a password.
            default ->
                ignore(parts.length == 2 && name.matches("[a-z_.-]{1,32}") ? "the option " + name : "an option", name);
        }
    }

    private static void ignore(String what, String text) {
        boolean aboutTls = text.matches("(?i).*(ssl|tls|secure|verify|cert).*");
        LOG.log(
                Level.WARNING,
                "In the Redis URI, " + what + " is ignored. "
                        + (aboutTls
                                ? "Only rediss:// uses TLS, and it always checks the certificate."
                                : "Make such settings on the builder."));
    }

    private static int database(String text) {
        if (!text.matches("\\d{1,9}")) {
            throw invalid("its database is not a number");
        }
        return Integer.parseInt(text);
    }

    private static String decode(String text) {
        return URLDecoder.decode(text.replace("+", "%2B"), StandardCharsets.UTF_8); // Only forms write a space as +.
    }

    private static IllegalArgumentException invalid(String reason) {
        return new IllegalArgumentException("The Redis URI is invalid: " + reason
                + ". Write redis://[[user]:password@]host[:port][/database], rediss://... or unix:///path,"
                + " with special characters percent-encoded.");
    }
}
