package dev.millpond.jdbc.internal.lane;

import dev.millpond.jdbc.internal.session.Session;
import java.sql.ResultSet;
import java.sql.SQLWarning;
import org.jspecify.annotations.Nullable;

/**
 * One caller's result, read in full.
 *
 * @param from the session that it came from, which is not the caller's to use
 */
public record Rows(ResultSet results, @Nullable SQLWarning warnings, Session from) {}
