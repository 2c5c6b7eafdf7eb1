package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.ALONE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.CODE_READS_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.CONTROLS_TRANSACTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DEFINES_CODE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DEPENDS_ON_SESSION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.DIRTY;
import static dev.millpond.jdbc.internal.sql.SqlTraits.FINDS_ROWS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.GENERATES_IDS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.HANDLES_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LEAVES_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LIMITS_LOCK_WAIT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.LOCAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OTHER_DDL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OTHER_VERB;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PERMANENT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.PREPARES;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_OUT_PARAMETERS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_ROW_COUNT;
import static dev.millpond.jdbc.internal.sql.SqlTraits.READS_WARNINGS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.REDEFINES;
import static dev.millpond.jdbc.internal.sql.SqlTraits.REMOVES;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SESSION_EFFECTS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_ID;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETS_TRANSACTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SETTING;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SEVERAL;
import static dev.millpond.jdbc.internal.sql.SqlTraits.SHOWS_WARNINGS;
import static dev.millpond.jdbc.internal.sql.SqlTraits.STORES_QUESTION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.TRANSACTION_TIME;
import static dev.millpond.jdbc.internal.sql.SqlTraits.UNREPLICATED;
import static dev.millpond.jdbc.internal.sql.SqlTraits.WRITES;
import static dev.millpond.jdbc.internal.sql.Syntax.MYSQL;
import static dev.millpond.jdbc.internal.sql.Syntax.POSTGRESQL;
import static dev.millpond.jdbc.internal.sql.Syntax.SQLITE;
import static dev.millpond.jdbc.internal.sql.Syntax.UNKNOWN;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;

/** One pass over the tokens of a text, judging each by the two before it and the two after it. */
final class Analysis {
    private static final long ASKS_WARNINGS = READS_WARNINGS | SHOWS_WARNINGS;

    private final Syntax syntax;
    private final Functions functions;
    private final Lexer lexer;
    private final Mentions mentions;
    private final CallSites calls;
    private final DdlShape ddl;
    private final Questions questions;
    /** The text comes from the catalog, where INTO fills a local variable. */
    private final boolean stored;

    private Token earlier = Token.BOUNDARY;
    private Token previous = Token.BOUNDARY;
    private Token token = Token.BOUNDARY;
    private Token next = Token.BOUNDARY;
    private Token afterNext = Token.BOUNDARY;

    private int parameters;
    /** On an unknown server: the text has opened a block or declared variables, so assignments may be its own. */
    private boolean inBlock;

    // The current statement.
    private long traits;
    private String verb = "";
    private boolean inserts;
    private boolean sawQuery;
    private boolean sawUpdate;
    private boolean sawInto;
    private boolean temporary;
    private boolean procedureFollows;
    /** It creates a routine, a view or their kin, and so runs none of the calls in it. */
    private boolean storesCode;

    private int depth;

    /** The token before the current name and its qualifiers. */
    private Token beforeName = Token.BOUNDARY;

    /** One bit for each depth of parentheses up to 63. Deeper than that, a call counts as changing the session. */
    private long insideSetConfig;

    Analysis(Functions functions, Lexer lexer, boolean stored) {
        this.syntax = functions.syntax();
        this.mentions = new Mentions(syntax, lexer);
        this.calls = new CallSites(lexer);
        this.ddl = new DdlShape(syntax);
        this.questions = new Questions(syntax, ddl, stored);
        this.stored = stored;
        this.functions = functions;
        this.lexer = lexer;
    }

    SqlTraits run() {
        advance();
        advance();
        long all = 0;
        int statements = 0;
        int end = 0;
        boolean sawVerb = false;
        do {
            statement();
            // A statement that runs into an unclosed quote is a syntax error under this reading, and does nothing.
            if (token.kind() != Kind.END || !lexer.unclosed) {
                all |= traits | (sawVerb && !verb.isEmpty() ? SEVERAL : 0);
            }
            sawVerb |= !verb.isEmpty();
            end = statements++ == 0 ? token.start() : end;
        } while (next.kind() != Kind.END);
        // To PostgreSQL's driver, even a comment after the semicolon is a second statement.
        if (!lexer.isBlankFrom(end + 1) || lexer.confusesDrivers || lexer.unclosed) {
            all |= ALONE;
        }
        all |= sawVerb ? 0 : OTHER_VERB;
        return new SqlTraits(lexer.obscure ? all | OPAQUE | SEVERAL : all, parameters, end, mentions.references());
    }

    private void advance() {
        earlier = previous;
        previous = token;
        token = next;
        next = afterNext;
        afterNext = Token.next(lexer);
    }

    private void statement() {
        traits = 0;
        verb = "";
        inserts = sawQuery = sawUpdate = sawInto = temporary = procedureFollows = storesCode = false;
        ddl.startStatement();
        calls.startStatement();
        depth = 0;
        insideSetConfig = 0;
        for (advance(); !token.is(";"); advance()) {
            boolean isVerb = verb.isEmpty() ? !token.is("(") : startsExplainedStatement();
            if (isVerb) {
                verb();
            }
            mentions.see(verb, earlier, isVerb ? Token.BOUNDARY : previous, token, next);
            if (token.isName()) {
                name();
            } else if (token.kind() == Kind.SYMBOL) {
                symbol();
            } else if (token.name().contains("pg_temp") && (verb.equals("set") || insideSetConfig != 0)) {
                traits |= DIRTY; // With pg_temp first on the search path, a plain CREATE TABLE is temporary.
            } else if (syntax == POSTGRESQL && Vocabulary.MOMENTS.contains(token.name())) {
                traits |= TRANSACTION_TIME;
            } else if (functions.isOutParameter(token)) {
                traits |= READS_OUT_PARAMETERS;
            }
        }
        if (verb.isEmpty() || depth != 0) {
            traits |= insideSetConfig != 0 ? DIRTY : ALONE;
        }
        mentions.endStatement();
        traits |= procedureFollows || verb.equals("{") ? OPAQUE : 0;
        traits &= temporary ? ~(REDEFINES | DEFINES_CODE | REMOVES) : -1;
        traits = questions.endStatement(traits, verb, inserts, sawQuery);
    }

    private boolean startsExplainedStatement() {
        return switch (verb) {
            case "explain", "describe", "desc" -> Vocabulary.EXPLAINED.contains(token.key());
            case "analyze" -> syntax == MYSQL && !token.is("table") && Vocabulary.EXPLAINED.contains(token.key());
            case "{" -> token.is("call");
            case "set statement" -> depth == 0 && previous.is("for");
            default -> false;
        };
    }

    private void verb() {
        if (syntax == MYSQL && token.is("set") && next.is("statement")) {
            verb = "set statement"; // MariaDB's settings for the one statement after FOR.
            traits |= ALONE | OTHER_VERB;
            return;
        }
        if (token.is("{")) {
            verb = "{"; // JDBC's {call p()} or {? = call f()}
            traits |= OTHER_VERB;
            return;
        }
        verb = token.kind() == Kind.WORD ? token.key() : "?";
        // CALL NEXT VALUE FOR is how Hibernate has drawn ids.
        procedureFollows = token.is("call") && !(next.is("next") && afterNext.is("value"));
        traits |= Verbs.redefines(verb, next.key()) ? REDEFINES : 0;
        traits |= Verbs.removes(verb, next.key()) ? REMOVES : 0;
        traits |= Verbs.isData(verb) ? 0 : OTHER_VERB;
        long found = Verbs.traits(syntax, verb, next.key());
        // SET LOCAL is for the transaction, but "local" may also begin the name of a setting: SET local.x = 1.
        traits |= token.is("set") && afterNext.is(".") ? found | (syntax == POSTGRESQL ? SETTING : DIRTY) : found;
        inBlock |= syntax == UNKNOWN && (token.is("declare") || (token.is("begin") && (found & SETS_ID) != 0));
        inserts |= found == (WRITES | SETS_ID);
    }

    private void symbol() {
        switch (token.key()) {
            case "(" -> {
                calls.open(earlier, previous, depth);
                depth++;
                if (verb.equals("pragma") && !Vocabulary.QUERY_PRAGMAS.contains(previous.name())) {
                    traits |= DIRTY;
                }
            }
            case ")" -> {
                traits |= --depth < 0 ? ALONE : 0;
                if ((insideSetConfig & bit()) != 0) {
                    insideSetConfig &= ~bit();
                    traits |= earlier.is(",") && previous.is("true") ? LOCAL : DIRTY;
                }
            }
            case "?" -> {
                if (syntax == POSTGRESQL && next.is("?") && next.start() == token.start() + 1) {
                    advance(); // The driver's spelling of the ? operator.
                } else {
                    parameters++;
                }
            }
            case "=" -> traits |= verb.equals("pragma") ? DIRTY : 0;
            case ":" -> traits |= next.is("=") && syntax != POSTGRESQL ? assignment(earlier.is("@")) : 0;
            case "," -> ddl.comma(depth);
            case "@" -> variable();
            case "#" ->
                traits |= syntax == UNKNOWN && (previous.is("into") || previous.is("table"))
                        ? DIRTY
                        : 0; // SQL Server's temporary tables
            case "{", "}" -> traits |= next.is("call") && !verb.equals("{") ? OPAQUE : ALONE;
            default -> {}
        }
    }

    private void variable() {
        if (syntax == POSTGRESQL || syntax == SQLITE) {
            return;
        }
        if (previous.is("@") || next.is("@")) {
            traits |= DEPENDS_ON_SESSION;
            return;
        }
        boolean assigned = previous.is("into")
                || (sawInto && depth == 0 && !inserts)
                || verb.equals("load")
                || (verb.equals("call") && syntax == MYSQL) // An OUT parameter.
                || (previous.is("(") && earlier.is("set"));
        traits |= assigned ? assignment(true) : DEPENDS_ON_SESSION;
    }

    private long assignment(boolean toSessionVariable) {
        return syntax == MYSQL || (toSessionVariable && !inBlock) ? DIRTY : OPAQUE;
    }

    /** SQL Server needs no semicolon between statements, so any SET that belongs to no other may be one. */
    private long unknownSetting() {
        if (next.is("transaction") && afterNext.is("isolation")) {
            return DIRTY;
        }
        boolean local = inBlock && (next.is("@") || afterNext.is("="));
        return local || verb.equals("create") || verb.equals("alter") ? OPAQUE : Verbs.setting(next.key());
    }

    private void name() {
        boolean qualified = previous.is(".") && earlier.isName();
        if (!qualified) {
            beforeName = previous;
        }
        if (token.name().startsWith("pg_temp") || (syntax == SQLITE && isTemporarySchema())) {
            traits |= DIRTY;
        } else if (token.name().equals("pg_settings") && (sawUpdate || verb.equals("merge"))) {
            traits |= DIRTY; // A rule turns an update of this view into SET.
        }
        traits |= functions.mention(token);
        traits |= functions.isUnreplicated(qualified ? earlier : Token.BOUNDARY, token.name()) ? UNREPLICATED : 0;
        traits |= Generators.isSign(verb, earlier, previous, token, afterNext) ? GENERATES_IDS : 0;
        if (beforeName.is("@") ? lexer.at(beforeName.start() - 1) == '@' : verb.equals("set")) {
            systemVariable();
        }
        if (token.kind() == Kind.WORD && !qualified) {
            keyword();
        }
        if (procedureFollows && !(token.is("call") && !previous.is("call") && !qualified) && !next.is(".")) {
            procedure(qualified);
        } else if (next.is("(")) {
            call(qualified);
        } else if (qualified && syntax != POSTGRESQL && (token.is("nextval") || token.is("currval"))) {
            traits |= functions.effect(token.key()); // Oracle's spelling, which MariaDB and H2 have modes for.
        }
    }

    private void procedure(boolean qualified) {
        procedureFollows = false;
        if (functions.effect(token.name()) != 0) {
            call(qualified);
        } else if (syntax == POSTGRESQL || syntax == MYSQL) {
            mentions.routine(Use.CALL, qualified ? earlier : Token.BOUNDARY, token);
        }
        if (syntax != POSTGRESQL && syntax != MYSQL) {
            traits |= functions.isVouched(token.name()) ? OPAQUE & ~SESSION_EFFECTS : OPAQUE;
        }
    }

    private boolean isTemporarySchema() {
        return token.name().equals("temp") && next.is(".") && verb.equals("create");
    }

    private void systemVariable() {
        boolean assigned = verb.equals("set") && (next.is("=") || next.is(":"));
        switch (token.name()) {
            case "identity", "last_insert_id", "insert_id" ->
                traits |= assigned ? SETS_ID | HANDLES_ID : questions.askLastId();
            case "warning_count", "error_count" -> traits |= ASKS_WARNINGS;
            // SQL Server needs no semicolon after the write that it counts.
            case "rowcount" -> traits |= (traits & WRITES) == 0 ? READS_ROW_COUNT : 0;
            case "transaction", "transaction_isolation", "transaction_read_only", "transaction_deferrable" ->
                traits |= verb.equals("set") ? SETS_TRANSACTION : 0;
            case "autocommit" -> traits |= verb.equals("set") ? CONTROLS_TRANSACTION : 0;
            // As with setseed(), neither a rollback nor a reset undoes it.
            case "seed" ->
                traits |= syntax == POSTGRESQL && !previous.is(".") && (assigned || next.is("to")) ? PERMANENT : 0;
            default -> {}
        }
    }

    private void keyword() {
        ddl.keyword(verb, previous, token, next);
        switch (token.key()) {
            case "select", "values" -> {
                sawQuery = true;
                traits |= depth == 0 && token.is("select") ? FINDS_ROWS : 0;
                calls.endCommonTables(depth);
            }
            case "with" -> {
                if (previous.is("(") || !(sawQuery || sawUpdate || verb.equals("delete"))) {
                    calls.beginCommonTables(depth);
                }
            }
            case "insert", "replace", "merge", "update", "delete" -> dataChange();
            case "into" -> {
                sawInto = true;
                traits |= stored && !next.is("outfile") && !next.is("dumpfile") ? 0 : WRITES;
                traits |= syntax == POSTGRESQL && !stored && !previous.is("insert") && !previous.is("merge")
                        ? OTHER_DDL
                        : 0;
            }
            case "function", "procedure", "trigger", "view", "rule", "policy", "domain" -> {
                traits |= (traits & REDEFINES) != 0 && depth == 0 ? DEFINES_CODE : 0;
                storesCode |= verb.equals("create")
                        && !sawQuery
                        && (syntax == POSTGRESQL || syntax == MYSQL)
                        && (previous.is("create") || (previous.is("replace") && earlier.is("or")));
            }
            case "drop", "rename", "disable", "detach" -> traits |= verb.equals("alter") ? REMOVES : 0;
            case "share" -> traits |= previous.is("for") || previous.is("key") || previous.is("in") ? WRITES : 0;
            case "wait", "nowait" -> traits |= syntax == MYSQL && followsRowLock() ? LIMITS_LOCK_WAIT : 0;
            case "temp", "temporary", "volatile" -> {
                if (declaresTemporary()) {
                    traits |= DIRTY;
                    temporary |= (traits & DEFINES_CODE) == 0; // Not in the body of a routine that is being defined.
                }
            }
            case "hold" -> traits |= previous.is("with") && verb.equals("declare") ? DIRTY : 0;
            case "value" -> sequenceValue();
            case "sql_calc_found_rows" -> traits |= LEAVES_ROW_COUNT | FINDS_ROWS;
            case "warnings", "errors" ->
                traits |= verb.equals("show") && (previous.is("show") || previous.is(")")) ? ASKS_WARNINGS : 0;
            case "condition", "number" -> traits |= getsDiagnostics() ? ASKS_WARNINGS : 0;
            case "row_count" -> traits |= getsDiagnostics() ? READS_ROW_COUNT : 0;
            case "role" -> traits |= setsRole() ? PERMANENT : 0;
            case "release" -> traits |= disconnects() ? PERMANENT : 0;
            case "prepare" -> traits |= previous.is("drop") ? DIRTY | PREPARES : 0;
            case "uescape" -> traits |= OPAQUE;
            case "set" -> traits |= syntax == UNKNOWN && !sawUpdate ? unknownSetting() : 0;
            case "declare", "exec" -> traits |= syntax == UNKNOWN ? OPAQUE : 0;
            case "use" -> traits |= syntax == UNKNOWN && !Vocabulary.HINTS.contains(next.key()) ? OPAQUE : 0;
            case "execute" -> traits |= syntax == UNKNOWN || previous.is("as") ? OPAQUE : 0;
            default -> {}
        }
    }

    /** A verb inside a statement: after WITH, in H2's FINAL TABLE (...), or in FOR UPDATE. */
    private void dataChange() {
        if (next.is("(") && (token.is("replace") || token.is("insert"))) {
            return; // The string functions.
        }
        if (!token.is("insert")) {
            calls.endCommonTables(depth);
        }
        sawUpdate |= token.is("update");
        // Stored code has more places for one: RETURN QUERY, FOR ... IN, and a rule's DO.
        boolean begins = previous.is("(") || previous.is(")") || (stored && next.is("into"));
        boolean adds = begins && !token.is("update") && !token.is("delete");
        inserts |= adds;
        traits |= adds ? WRITES | SETS_ID : verb.equals("show") ? 0 : WRITES;
    }

    private boolean followsRowLock() {
        return (earlier.is("for") && previous.is("update")) || (earlier.is("share") && previous.is("mode"));
    }

    private boolean declaresTemporary() {
        boolean selectsInto =
                (syntax == POSTGRESQL || syntax == UNKNOWN) && !earlier.is("insert") && !earlier.is("merge");
        return Vocabulary.BEFORE_TEMPORARY.contains(previous.key()) && (selectsInto || !previous.is("into"));
    }

    private boolean getsDiagnostics() {
        return syntax == MYSQL && verb.equals("get") && !previous.is("@");
    }

    private boolean setsRole() {
        return syntax == MYSQL && verb.equals("set") && depth == 0 && !previous.is("@");
    }

    private boolean disconnects() {
        return syntax == MYSQL && (verb.equals("commit") || verb.equals("rollback")) && !previous.is("no");
    }

    private void sequenceValue() {
        if (!next.is("for")) {
            return;
        }
        if (previous.is("next")) {
            traits |= questions.draw(afterNext);
        } else if (previous.is("previous") || previous.is("current")) {
            traits |= questions.askSequence(afterNext) | STORES_QUESTION;
        }
    }

    /** A name before a parenthesis: a function, or else a keyword, a type, a table or an alias. */
    private void call(boolean qualified) {
        if (calls.isTableOrType(beforeName)) {
            return;
        }
        long effect = functions.imitatesSequence(token.name(), afterNext) ? 0 : functions.effect(token.name());
        traits |= effect == READS_ID ? STORES_QUESTION : 0;
        if (storesCode) {
            return;
        }
        if (syntax == POSTGRESQL && token.name().equals("current_setting")) {
            // The server's own settings differ between a lane and a session. An application's have a dot.
            boolean applications =
                    afterNext.kind() == Kind.STRING && afterNext.name().contains(".");
            traits |= applications ? 0 : DEPENDS_ON_SESSION;
        } else if (syntax == POSTGRESQL && token.is("age")) {
            traits |= TRANSACTION_TIME;
        }
        if (effect == 0) {
            if (isCall(qualified)) {
                refer(qualified);
            }
            return;
        }
        if (qualified && !isCatalog()) {
            refer(true);
        } else if (syntax == MYSQL && Name.isMariaDbSequenceFunction(token.name()) && !isDefinition()) {
            mentions.routine(Use.LIKELY_BUILT_IN, Token.BOUNDARY, token);
        }
        boolean hasArgument = !afterNext.is(")");
        if (token.name().equals("set_config") && bit() != 0) {
            insideSetConfig |= bit();
            traits |= afterNext.name().equals("'seed'") ? PERMANENT : 0;
        } else if ((effect & SETS_ID) != 0 || (token.name().equals("last_insert_id") && hasArgument)) {
            traits |= token.name().equals("nextval") ? 0 : HANDLES_ID;
            traits |= questions.draw(afterNext);
        } else if (effect != READS_ID) {
            traits |= effect | (stored && token.name().equals("row_count") ? CODE_READS_ROW_COUNT : 0);
        } else if (!isDefinition()) {
            traits |= hasArgument ? questions.askSequence(afterNext) : questions.askLastId();
        }
    }

    private void refer(boolean qualified) {
        Token qualifier = qualified ? earlier : Token.BOUNDARY;
        if (functions.use(qualifier, token.name()) instanceof Use use) {
            mentions.routine(use, qualifier, token);
        }
    }

    private boolean isCatalog() {
        return syntax == POSTGRESQL && earlier.name().equals("pg_catalog");
    }

    /** Outside its query, DDL only mentions functions, except for the default of a column that it adds. */
    private boolean isDefinition() {
        return switch (verb) {
            case "create", "drop", "comment", "grant", "revoke", "load", "vacuum", "analyze", "analyse", "explain" ->
                !sawQuery;
            case "alter" -> !ddl.isInDefault();
            default -> false;
        };
    }

    private boolean isCall(boolean qualified) {
        if (isDefinition() || (!qualified && CallSites.isKeyword(verb, earlier, previous, token))) {
            return false;
        }
        // PL/pgSQL has more places for an expression, and its catalog tells an alias from a function anyway.
        return (stored && syntax == POSTGRESQL) || !calls.isAlias(beforeName, afterNext, depth);
    }

    private long bit() {
        return CallSites.bit(depth);
    }
}
