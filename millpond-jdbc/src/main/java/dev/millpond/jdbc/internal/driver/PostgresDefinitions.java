package dev.millpond.jdbc.internal.driver;

import dev.millpond.jdbc.internal.sql.Name;
import java.util.List;
import java.util.StringJoiner;

/**
 * The query that finds what PostgreSQL runs for some names. Each link, such as from a trigger to its function or from a
 * table to one that it cascades to, is written as the SQL that it amounts to, for the classifier to read like any other.
 */
final class PostgresDefinitions {
    /**
     * One kind of definition. Each part is SQL.
     *
     * @param uses bits as in {@code pg_trigger.tgtype}: 1 read or call, 4 insert, 8 delete, 16 update, 32 truncate
     * @param row the alias of the catalog row, whose version makes the stamp
     * @param from has {@code r}, for the name's index {@code i} and what it matched
     */
    private record Source(String uses, String form, String home, String body, String row, String from) {
        Source(String uses, String body, String row, String from) {
            this(uses, "'STATEMENTS'", "''", body, row, from);
        }
    }

    /** An expression that calls a user's function, set_config, setseed or an advisory lock. The rest are not worth reading. */
    private static final String CALLS = "::text ~ 'funcid ([0-9]{5,}|2078|1599|28[89][0-9]|3089|309[0-9]) '";

    private static final List<Source> OF_RELATIONS = List.of(
            // An update that moves a row to another partition deletes and inserts it.
            new Source(
                    "(t.tgtype & 60) | CASE WHEN r.child THEN 16 ELSE 0 END",
                    """
                    CASE WHEN t.tgconstrrelid = 0 OR t.tgfoid >= 16384 THEN %s || CASE WHEN t.tgqual IS NULL THEN ''
                        ELSE ', ' || substring(pg_get_triggerdef(t.oid) FROM ' WHEN (.*) EXECUTE ') END
                    WHEN t.tgfoid = 1646 THEN 'DELETE FROM ' || %2$s ELSE 'UPDATE ' || %2$s END""".formatted(call("t.tgfoid"), relation("t.tgconstrrelid")),
                    "t",
                    // Of the functions behind foreign keys, 1646 cascades a delete, and the others here update.
                    """
                    rel r JOIN pg_catalog.pg_trigger t ON t.tgrelid = r.oid WHERE r.relhastriggers AND t.tgenabled <> 'D'
                    AND (t.tgconstrrelid = 0 OR t.tgfoid >= 16384 OR t.tgfoid IN (1646, 1647, 1650, 1651, 1652, 1653))"""),
            // TRUNCATE ... CASCADE follows every foreign key.
            new Source("32", "'TRUNCATE ' || " + relation("t.tgconstrrelid"), "t", """
                    rel r JOIN pg_catalog.pg_trigger t ON t.tgrelid = r.oid
                    WHERE r.relhastriggers AND t.tgfoid IN (1646, 1648, 1650, 1652, 1654)"""),
            new Source(
                    "CASE u.ev_type WHEN '1' THEN 29 WHEN '2' THEN 16 WHEN '3' THEN 4 ELSE 8 END",
                    "CASE u.ev_type WHEN '1' THEN 'VIEW' ELSE 'STATEMENTS' END",
                    "''",
                    """
                    CASE u.ev_type WHEN '1' THEN pg_get_viewdef(r.oid)
                    ELSE regexp_replace(regexp_replace(pg_get_ruledef(u.oid), '^.*? AS[[:space:]]+ON [A-Z]+ TO ', 'SELECT '),
                        ';[[:space:]]*[)];$', '') END""",
                    "u",
                    "rel r JOIN pg_catalog.pg_rewrite u ON u.ev_class = r.oid WHERE r.relhasrules AND NOT r.child"),
            new Source(
                    "CASE WHEN p.polcmd IN ('r', '*') THEN 29 WHEN p.polcmd = 'a' THEN 4 WHEN p.polcmd = 'd' THEN 8 ELSE 16 END",
                    "'SELECT ' || concat_ws(', ', pg_get_expr(p.polqual, r.oid), pg_get_expr(p.polwithcheck, r.oid))",
                    "p",
                    "rel r JOIN pg_catalog.pg_policy p ON p.polrelid = r.oid WHERE r.relrowsecurity AND NOT r.child"),
            new Source(
                    "20",
                    "'SELECT ' || pg_get_expr(d.adbin, r.oid)",
                    "d",
                    "rel r JOIN pg_catalog.pg_attrdef d ON d.adrelid = r.oid WHERE NOT r.child AND d.adbin" + CALLS),
            new Source(
                    "20",
                    "'SELECT ' || pg_get_expr(k.conbin, r.oid)",
                    "k",
                    "rel r JOIN pg_catalog.pg_constraint k ON k.conrelid = r.oid WHERE r.relchecks > 0 AND k.conbin"
                            + CALLS),
            new Source(
                    "20",
                    "'SELECT ' || concat_ws(', ', pg_get_expr(x.indexprs, r.oid), pg_get_expr(x.indpred, r.oid))",
                    "x",
                    "rel r JOIN pg_catalog.pg_index x ON x.indrelid = r.oid WHERE r.relhasindex AND NOT r.child AND concat(x.indexprs, x.indpred)"
                            + CALLS),
            new Source("20", cast("a.atttypid"), "a", """
                    rel r JOIN pg_catalog.pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0
                    WHERE NOT r.child AND a.atttypid >= 16384 AND (SELECT typtype <> 'e' FROM pg_catalog.pg_type WHERE oid = a.atttypid)"""),
            // t.f is f(t) where t has no such column. Through the dependencies, since pg_proc has no index on types.
            new Source("29", call("p.oid"), "p", """
                    rel r JOIN pg_catalog.pg_depend d ON d.refclassid = 'pg_catalog.pg_type'::regclass
                    AND d.refobjid = r.reltype AND d.classid = 'pg_catalog.pg_proc'::regclass
                    JOIN pg_catalog.pg_proc p ON p.oid = d.objid
                    WHERE NOT r.child AND p.proargtypes[0] = r.reltype AND p.pronargs - p.pronargdefaults <= 1"""),
            // A foreign table keeps one remote snapshot for the whole transaction.
            new Source(
                    "1",
                    "'SELECT pg_backend_pid()'",
                    "f",
                    "rel r JOIN pg_catalog.pg_foreign_table f ON f.ftrelid = r.oid WHERE r.relkind = 'f'"),
            // A standby has sequences inexactly, and unlogged tables not at all. Their own rows change with each
            // TRUNCATE. A name that may mean a logged table is left for the standby to refuse.
            new Source(
                    "1",
                    "'SELECT FROM pg_catalog.pg_sequences'",
                    "fixed",
                    "rel r, LATERAL (SELECT r.oid AS xmin) fixed WHERE r.relkind = 'S' OR r.relpersistence = 'u' AND (r.child"
                            + " OR NOT EXISTS (SELECT FROM rel o WHERE o.i = r.i AND o.relpersistence <> 'u'))"));

    private static final List<Source> OF_ROUTINES = List.of(
            new Source(
                    "1",
                    "CASE WHEN NOT r.legible THEN 'FOREIGN' WHEN r.lanname = 'sql' AND p.prosrc <> '' THEN 'STATEMENTS' ELSE 'PROCEDURAL' END",
                    "CASE WHEN p.prosecdef THEN '*' || p.proowner::text ELSE '' END",
                    "CASE WHEN NOT r.legible THEN p.proname::text WHEN p.prosrc = '' THEN $sqlbody ELSE p.prosrc END",
                    "p",
                    "fun r JOIN pg_catalog.pg_proc p ON p.oid = r.oid WHERE r.legible OR p.provolatile = 'v'"),
            new Source(
                    "1",
                    "'SELECT ' || concat_ws(', ', pg_get_expr(p.proargdefaults, 0), CASE WHEN r.cursors THEN 'pg_backend_pid()' END)",
                    "p",
                    "fun r JOIN pg_catalog.pg_proc p ON p.oid = r.oid WHERE r.cursors OR p.proargdefaults" + CALLS),
            new Source(
                    "1",
                    "concat_ws('; ', " + call("g.aggtransfn") + ", " + call("g.aggfinalfn") + ")",
                    "g",
                    "fun r JOIN pg_catalog.pg_aggregate g ON g.aggfnoid = r.oid WHERE r.oid >= 16384"),
            new Source(
                    "1",
                    call("o.oprcode"),
                    "o",
                    "wanted r JOIN pg_catalog.pg_operator o ON o.oprname = r.name WHERE r.routine AND o.oid >= 16384 AND "
                            + inSchema("o.oprnamespace").replace("w.home", "r.home")),
            new Source(
                    "1",
                    "concat_ws('; ', 'SELECT ' || pg_get_expr(y.typdefaultbin, 0), " + cast("y.typbasetype") + ", "
                            + cast("y.typelem") + ")",
                    "y",
                    "typ r JOIN pg_catalog.pg_type y ON y.oid = r.oid WHERE y.typtype = 'd' OR y.typelem >= 16384"),
            new Source(
                    "1",
                    "'SELECT ' || pg_get_expr(k.conbin, 0)",
                    "k",
                    "typ r JOIN pg_catalog.pg_constraint k ON k.contypid = r.oid WHERE k.conbin" + CALLS),
            new Source(
                    "1",
                    call("k.castfunc"),
                    "k",
                    "typ r JOIN pg_catalog.pg_cast k ON k.casttarget = r.oid WHERE k.castfunc >= 16384"));

    @SuppressWarnings("InlineFormatString") // Too long to read where it is used.
    private static final String MATCHES = """
            WITH RECURSIVE wanted (i, routine, home, name) AS (VALUES %s),
            rel AS (
                SELECT w.i, false AS child, %2$s FROM wanted w JOIN pg_catalog.pg_class c ON c.relname = w.name
                WHERE NOT w.routine AND c.relkind IN ('r', 'p', 'v', 'f', 'S') AND c.relpersistence <> 't' AND c.oid >= 16384 AND %3$s
                UNION SELECT r.i, true, %2$s FROM rel r JOIN pg_catalog.pg_inherits h ON h.inhparent = r.oid
                JOIN pg_catalog.pg_class c ON c.oid = h.inhrelid WHERE r.relhassubclass),
            fun AS (
                SELECT w.i, p.oid, l.lanname, p.oid >= 16384 AND l.lanname IN ('sql', 'plpgsql') AS legible,
                    p.prorettype = 1790 OR coalesce(1790 = ANY (p.proallargtypes), false) AS cursors
                FROM wanted w JOIN pg_catalog.pg_proc p ON p.proname = w.name
                JOIN pg_catalog.pg_language l ON l.oid = p.prolang WHERE w.routine AND %4$s),
            typ AS (
                SELECT w.i, y.oid FROM wanted w JOIN pg_catalog.pg_type y ON y.typname = w.name
                WHERE w.routine AND y.oid >= 16384 AND %5$s)
            """;

    private PostgresDefinitions() {}

    /**
     * The columns are {@code i, uses, form, home, body, stamp}.
     *
     * @param bodies false leaves them empty, which takes no lock on a user's table
     */
    static String query(List<Name> names, int version, boolean bodies) {
        var wanted = new StringJoiner(", ");
        for (int i = 0; i < names.size(); i++) {
            Name name = names.get(i);
            wanted.add("(" + i + ", " + (name.kind() == Name.Kind.ROUTINE) + ", " + literal(name.schema()) + "::name, "
                    + literal(name.text()) + "::name)");
        }
        var sources = new StringJoiner(" UNION ALL ");
        for (Name.Kind kind : List.of(Name.Kind.RELATION, Name.Kind.ROUTINE)) {
            if (names.stream().anyMatch(name -> name.kind() == kind)) {
                for (Source source : kind == Name.Kind.RELATION ? OF_RELATIONS : OF_ROUTINES) {
                    sources.add(select(source, version, bodies));
                }
            }
        }
        return MATCHES.formatted(
                        wanted,
                        "c.oid, c.reltype, c.relkind, c.relpersistence, c.relhassubclass, c.relhastriggers, c.relhasrules, c.relrowsecurity, c.relchecks, c.relhasindex",
                        inSchema("c.relnamespace"),
                        inSchema("p.pronamespace"),
                        inSchema("y.typnamespace"))
                + sources;
    }

    /**
     * The query for one number that stands for every row that {@link #query} may read. Columns are left out, being most
     * of the catalog: adding one, or changing its type to one with checks, writes its table's row too.
     */
    static String wholeStamp() {
        var sum = new StringJoiner(" + ", "SELECT (SELECT count(*) FROM pg_catalog.pg_roles WHERE rolsuper) + ", "");
        String catalogs =
                "class trigger rewrite policy attrdef constraint index inherits proc operator type cast namespace auth_members";
        for (String catalog : catalogs.split(" ", -1)) {
            sum.add("(SELECT coalesce(sum(hashtext(xmin::text) | 1), 0) FROM pg_catalog.pg_" + catalog
                    + (catalog.equals("class")
                            ? " WHERE relpersistence <> 't')"
                            : catalog.equals("type") ? " WHERE typtype = 'd')" : ")"));
        }
        return sum.toString();
    }

    private static String select(Source source, int version, boolean bodies) {
        String body = source.body.replace("$sqlbody", version >= 14 ? "pg_get_function_sqlbody(p.oid)" : "''");
        return "SELECT r.i, " + source.uses + " AS uses, " + source.form + "::text AS form, " + source.home
                + "::text AS home, "
                + (bodies ? "coalesce(" + body + ", '')" : "''") + "::text AS body, (hashtext(" + source.row
                + ".xmin::text) | 1)::bigint AS stamp FROM " + source.from;
    }

    /** A member of a role may take it on, and with it that role's schemas. */
    private static String inSchema(String namespace) {
        return """
                CASE WHEN w.home = '*' THEN true
                WHEN w.home ~ '^[*][0-9]{1,10}$' THEN has_schema_privilege(substr(w.home, 2)::oid, %1$s, 'USAGE')
                WHEN w.home = '' THEN has_schema_privilege(session_user, %1$s, 'USAGE')
                    OR (SELECT EXISTS (SELECT FROM pg_catalog.pg_roles WHERE (rolsuper OR rolname ~ '^pg_.*_all_data$')
                        AND pg_has_role(session_user, oid, 'MEMBER')))
                    OR (SELECT pg_has_role(session_user, nspowner, 'MEMBER') OR EXISTS (SELECT FROM aclexplode(nspacl)
                        WHERE CASE WHEN grantee <> 0 THEN pg_has_role(session_user, grantee, 'MEMBER') END)
                        FROM pg_catalog.pg_namespace WHERE oid = %1$s)
                ELSE %1$s = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = w.home) END""".formatted(namespace);
    }

    private static String call(String function) {
        return "(SELECT format('SELECT %s.%I()', pronamespace::regnamespace, proname) FROM pg_catalog.pg_proc WHERE oid = "
                + function + ")";
    }

    private static String cast(String type) {
        return "(SELECT format('SELECT NULL::%s.%I', typnamespace::regnamespace, typname) FROM pg_catalog.pg_type WHERE oid = "
                + type + ")";
    }

    private static String relation(String table) {
        return "(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_catalog.pg_class WHERE oid = "
                + table + ")";
    }

    private static String literal(String text) {
        return "E'" + text.replace("\0", "").replace("\\", "\\\\").replace("'", "''") + "'";
    }
}
