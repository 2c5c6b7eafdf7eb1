package dev.millpond.jdbc.internal.driver;

import java.math.BigInteger;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** {@code LAST_INSERT_ID()} on MySQL and MariaDB. The id in a statement's reply is not it: that may be a given one. */
final class MySqlIds extends DrawnIds {
    private static final Pattern ASKS_SEQUENCE = Pattern.compile("(?i)\\b(lastval|currval|previous\\s+value)\\b");

    private final Dialect dialect;

    MySqlIds(Dialect dialect) {
        super(dialect.syntax());
        this.dialect = dialect;
    }

    /** A trigger's draws end with the trigger. */
    @Override
    boolean mayDraw(String table) throws SQLException {
        try {
            String definition = dialect.row("SHOW CREATE TABLE " + table).get(1);
            return !definition.matches("(?s)CREATE (TEMPORARY )?TABLE .*") || definition.contains("AUTO_INCREMENT");
        } catch (SQLException e) {
            if (dialect.isFatal(e)) {
                throw e;
            }
            return true;
        }
    }

    @Override
    public boolean clear() throws SQLException {
        dialect.execute("DO LAST_INSERT_ID(0)");
        return true;
    }

    @Override
    public boolean hasAny() throws SQLException {
        return !"0".equals(dialect.query("SELECT LAST_INSERT_ID() LIMIT 1"));
    }

    @Override
    public boolean canMove() {
        return true;
    }

    @Override
    public boolean save(Collection<String> drawnBy, Map<String, String> ids) throws SQLException {
        var id = new BigInteger(dialect.row("SELECT LAST_INSERT_ID(), LAST_INSERT_ID(0) LIMIT 1")
                .getFirst());
        if (id.signum() != 0) {
            ids.put(LAST, id.toString());
        }
        return true;
    }

    @Override
    public @Nullable String restore(String sql, Map<String, String> ids) throws SQLException {
        if (ASKS_SEQUENCE.matcher(sql).find()) {
            return null;
        }
        dialect.execute("DO LAST_INSERT_ID(" + ids.getOrDefault(LAST, "0") + ")");
        return sql;
    }
}
