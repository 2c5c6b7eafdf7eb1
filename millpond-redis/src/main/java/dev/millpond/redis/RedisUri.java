package dev.millpond.redis;

import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.RedisProtocol;

/** Applies a URI to a builder. Its errors quote no part of the URI, since a password may have strayed into any. */
final class RedisUri {
    /** {@link URI} itself finds no host in a name with an underscore, which containers often have. */
    private static final Pattern AUTHORITY = Pattern.compile(
            "(?:(?<user>[^:]*):(?<password>.*)@)?(?:\\[(?<ipv6>[^\\]]+)]|(?<host>[^:@]*))(?::(?<port>\\d{1,5}))?");

    private RedisUri() {}

    static void apply(String text, MillpondRedisBuilder builder) {
        URI uri;
        try {
            uri = new URI(text);
        } catch (URISyntaxException e) {
            throw invalid(e.getReason() + " at index " + e.getIndex());
        }
        Matcher authority = AUTHORITY.matcher(uri.getRawAuthority() == null ? "" : uri.getRawAuthority());
        if (uri.isOpaque() || uri.getRawFragment() != null || !authority.matches()) {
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
            var _ = user.isEmpty() ? builder.password(password) : builder.user(user, password);
        }
        if (uri.getRawQuery() != null) {
            for (String option : uri.getRawQuery().split("&", -1)) {
                applyOption(option, builder);
            }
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
        if (option.equals("protocol=2") || option.equals("protocol=3")) {
            builder.protocol(option.endsWith("2") ? RedisProtocol.RESP2 : RedisProtocol.RESP3);
        } else if (option.startsWith("db=")) {
            builder.database(database(option.substring("db=".length())));
        } else {
            throw invalid("its options can only be protocol=2, protocol=3 and db=N; set others on the builder");
        }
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
