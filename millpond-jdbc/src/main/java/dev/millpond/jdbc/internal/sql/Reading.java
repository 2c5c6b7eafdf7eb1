package dev.millpond.jdbc.internal.sql;

import java.util.ArrayList;
import java.util.List;

/**
 * One way in which a server may split a text into tokens. Server modes decide among them, and the pool cannot see those.
 *
 * @param syntax whose comments and quotes; never {@code UNKNOWN}
 * @param backslashes whether a backslash escapes the next character of an ordinary string
 * @param ansiQuotes on MySQL, whether double quotes make a name; on H2, whether square brackets do not
 * @param runsVersioned whether the server is new enough to run what a versioned executable comment holds
 */
record Reading(Syntax syntax, boolean backslashes, boolean ansiQuotes, boolean runsVersioned) {

    /** The readings that can differ for this text, the default one first. Nearly every text has just one. */
    static List<Reading> of(Syntax syntax, String sql) {
        var readings = new ArrayList<Reading>(1);
        if (syntax == Syntax.UNKNOWN) {
            for (Syntax known : List.of(Syntax.POSTGRESQL, Syntax.MYSQL, Syntax.SQLITE)) {
                readings.addAll(of(known, sql));
            }
        } else if (syntax == Syntax.MYSQL) {
            addMysql(readings, sql, true);
            if (sql.contains("/*!") || sql.contains("/*M!")) {
                addMysql(readings, sql, false);
            }
        } else {
            readings.add(new Reading(syntax, false, true, false));
            if (syntax == Syntax.POSTGRESQL && sql.indexOf('\\') >= 0) {
                readings.add(new Reading(syntax, true, true, false));
            } else if (syntax == Syntax.H2 && sql.indexOf('[') >= 0) {
                readings.add(new Reading(syntax, false, false, false));
            }
        }
        return readings;
    }

    private static void addMysql(List<Reading> readings, String sql, boolean runsVersioned) {
        readings.add(new Reading(Syntax.MYSQL, true, false, runsVersioned));
        if (sql.indexOf('\\') >= 0) {
            readings.add(new Reading(Syntax.MYSQL, true, true, runsVersioned));
            readings.add(new Reading(Syntax.MYSQL, false, true, runsVersioned));
        }
    }
}
