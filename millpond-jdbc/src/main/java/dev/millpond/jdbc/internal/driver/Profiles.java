package dev.millpond.jdbc.internal.driver;

import java.sql.Connection;
import java.sql.Driver;
import java.util.List;

/** Finds a driver's profile, also through wrappers. */
public final class Profiles {
    private static final List<Profile> KNOWN = List.of(
            new PostgresProfile(),
            new MariaDbDriverProfile(),
            new MySqlDriverProfile(),
            new H2Profile(),
            new SqliteProfile());

    private Profiles() {}

    public static Profile of(Connection raw) {
        for (Profile profile : KNOWN) {
            if (profile.recognises(raw)) {
                return profile;
            }
        }
        return Profile.PLAIN;
    }

    /** The profile that a URL names, as {@code jdbc:postgresql:} does and a wrapper's {@code jdbc:p6spy:postgresql:}. */
    static Profile of(String url) {
        String[] parts = url.split(":", 4);
        for (int i = 1; i < parts.length - 1 && parts[i].matches("[\\w-]+"); i++) {
            for (Profile profile : KNOWN) {
                if (profile.serves(parts[i])) {
                    return profile;
                }
            }
        }
        return Profile.PLAIN;
    }

    /** A driver may serve another's URLs, as MariaDB's does MySQL's, so its class counts for more than the URL. */
    static Profile of(Driver driver, String url) {
        for (Profile profile : KNOWN) {
            for (Class<?> type = driver.getClass(); type != null; type = type.getSuperclass()) {
                if (type.getName().equals(profile.driverClass())) {
                    return profile;
                }
            }
        }
        Profile named = of(url);
        // Not a wrapper, but a driver of its own for the same URLs.
        return named.driverClass() != null && named.serves(url.split(":", 3)[1]) ? Profile.PLAIN : named;
    }
}
