package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.Syntax.MYSQL;
import static dev.millpond.jdbc.internal.sql.Syntax.POSTGRESQL;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;
import java.util.BitSet;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Collects the relations, routines, types and operators that a text names. It errs towards too many: a column that is
 * taken for a table costs one look in the catalog.
 */
final class Mentions {
    /** These name relations without running anything of theirs, outside a query that they hold. */
    private static final Set<String> PASSIVE_VERBS =
            Vocabulary.words("alter comment create drop fetch grant lock move rename revoke set show vacuum");

    private static final Set<String> SYSTEM_SCHEMAS =
            Vocabulary.words("information_schema performance_schema pg_catalog");
    private static final Set<String> MYSQL_MODIFIERS = Vocabulary.words("delayed high_priority ignore low_priority");
    private static final String OPERATOR_CHARACTERS = "+-*/<>=~!@#%^&|`";

    private final Syntax syntax;
    private final Lexer lexer;
    private final Set<Reference> found = new LinkedHashSet<>();
    private final StringBuilder operator = new StringBuilder();
    private boolean operatorIsQualified;

    // The current statement.
    private final Set<Use> writes = EnumSet.noneOf(Use.class);
    private final Set<Name> targets = new HashSet<>();
    private boolean sawQuery;
    private boolean relationFollows;
    private boolean typeFollows;
    private int depth;

    // One bit for each depth of parentheses.
    private final BitSet listsRelations = new BitSet();
    private final BitSet onlyReads = new BitSet();
    private final BitSet casts = new BitSet();

    Mentions(Syntax syntax, Lexer lexer) {
        this.syntax = syntax;
        this.lexer = lexer;
    }

    List<Reference> references() {
        return List.copyOf(found);
    }

    /** @param qualifier the token before the dot, or else no name */
    void routine(Use use, Token qualifier, Token name) {
        found.add(new Reference(use, name(Name.Kind.ROUTINE, qualifier, name)));
    }

    void see(String verb, Token earlier, Token previous, Token token, Token next) {
        if (syntax != POSTGRESQL && syntax != MYSQL) {
            return;
        }
        boolean qualified = previous.is(".") && earlier.isName();
        if (syntax == POSTGRESQL && token.isName() && previous.is(".") && earlier.is(")")) {
            routine(Use.CALL, Token.BOUNDARY, token); // (x).f is a field, or else f(x).
        }
        if (token.kind() == Kind.SYMBOL) {
            symbol(previous, token, next);
        } else if (!token.isName()) {
            relationFollows = typeFollows = false;
        } else if ((qualified || !keyword(earlier, previous, token, next)) && !next.is(".")) {
            if (sawQuery || !PASSIVE_VERBS.contains(verb)) {
                relationOrType(qualified ? earlier : Token.BOUNDARY, token, next);
            }
            relationFollows = typeFollows = false;
        }
    }

    void endStatement() {
        for (Name target : targets) {
            found.add(new Reference(Use.READ, target));
            writes.forEach(use -> found.add(new Reference(use, target)));
        }
        targets.clear();
        writes.clear();
        listsRelations.clear();
        onlyReads.clear();
        sawQuery = relationFollows = typeFollows = false;
        depth = 0;
    }

    private void symbol(Token previous, Token token, Token next) {
        switch (token.key()) {
            case "(" -> {
                depth++;
                listsRelations.set(depth, relationFollows);
                onlyReads.set(depth, onlyReads.get(depth - 1));
                casts.set(depth, previous.is("cast"));
            }
            case ")" -> {
                depth = Math.max(0, depth - 1);
                relationFollows = false;
            }
            case "," -> relationFollows = listsRelations.get(depth);
            case ":" -> typeFollows = syntax == POSTGRESQL && previous.is(":");
            case ".", "{" -> {}
            default -> {
                relationFollows = false;
                if (syntax == POSTGRESQL && isOperatorPart(token)) {
                    // As a view writes one from a schema that its reader may not use.
                    operatorIsQualified = operator.isEmpty() ? previous.is(".") : operatorIsQualified;
                    operator.append(token.key());
                    if (!isOperatorPart(next) || next.start() != token.end()) {
                        endOperator();
                    }
                }
            }
        }
    }

    private static boolean isOperatorPart(Token token) {
        return token.kind() == Kind.SYMBOL && OPERATOR_CHARACTERS.contains(token.key());
    }

    private void endOperator() {
        String text = operator.toString();
        operator.setLength(0);
        if (!Vocabulary.OPERATORS.contains(text) && text.length() < Long.SIZE) {
            // In a=-1 the sign belongs to the number.
            String name = text.matches("[-+*/<>=]+") ? text.replaceFirst("(?<=.)[-+]+$", "") : text;
            if (!Vocabulary.OPERATORS.contains(name)) {
                String schema = operatorIsQualified ? Name.ANY : Name.USABLE;
                found.add(new Reference(Use.LIKELY_BUILT_IN, new Name(Name.Kind.ROUTINE, schema, name)));
            }
        }
    }

    /** Returns whether the token is a keyword that bears on where relations stand. */
    private boolean keyword(Token earlier, Token previous, Token token, Token next) {
        switch (token.key()) {
            case "select" -> {
                sawQuery = true;
                onlyReads.set(depth);
                endList();
            }
            case "from", "using", "table" -> {
                sawQuery |= previous.is("as");
                beginList();
                // LOAD DATA names one table, and a parenthesis after it lists columns.
                listsRelations.set(depth, !previous.is("into"));
            }
            case "join", "straight_join" -> relationFollows |= token.is("join") || syntax == MYSQL;
            case "where", "set", "values", "having", "limit", "group", "order" -> {
                if (!previous.is("for")) { // USE INDEX FOR ORDER BY
                    endList();
                }
            }
            case "with" -> {
                sawQuery |= previous.is("as");
                if (relationFollows) {
                    endList();
                }
            }
            case "as" -> typeFollows = syntax == POSTGRESQL && casts.get(depth);
            case "only", "lateral", "into" -> {
                return relationFollows && (syntax == POSTGRESQL || !token.is("only"));
            }
            case "returning" -> {
                if (syntax != POSTGRESQL) {
                    return false;
                }
                endList();
            }
            default -> {
                // Several of the verbs are not reserved, and may name a table.
                return relationFollows
                        ? previous.is("{") || (syntax == MYSQL && MYSQL_MODIFIERS.contains(token.key()))
                        : write(earlier, previous, token, next);
            }
        }
        return true;
    }

    private boolean write(Token earlier, Token previous, Token token, Token next) {
        boolean first = previous.is(";");
        switch (token.key()) {
            case "insert", "merge", "replace" -> {
                if (!token.is("insert") && !next.isName()) {
                    return false;
                }
                writes.addAll(token.is("replace") ? List.of(Use.INSERT, Use.DELETE) : List.of(Use.INSERT));
                relationFollows = next.isName();
            }
            case "update" -> {
                if (previous.is("for") || (previous.is("key") && !earlier.is("duplicate"))) {
                    return false;
                }
                writes.add(Use.UPDATE);
                if (!previous.is("key")) {
                    beginList();
                }
            }
            case "delete" -> writes.add(Use.DELETE);
            case "truncate", "copy", "load" -> {
                if (!first) {
                    return false;
                }
                writes.add(token.is("truncate") ? Use.TRUNCATE : Use.INSERT);
                if (!token.is("load")) {
                    relationFollows = !next.is("(");
                    listsRelations.set(depth, token.is("truncate"));
                }
            }
            default -> {
                return false;
            }
        }
        onlyReads.clear(depth);
        return true;
    }

    private void beginList() {
        relationFollows = true;
        listsRelations.set(depth);
    }

    private void endList() {
        relationFollows = false;
        listsRelations.clear(depth);
    }

    private void relationOrType(Token qualifier, Token token, Token next) {
        if (SYSTEM_SCHEMAS.contains(qualifier.name())) {
            return;
        }
        if (typeFollows && (qualifier.isName() || !Vocabulary.isType(token.name()))) {
            routine(Use.LIKELY_BUILT_IN, qualifier, token);
        }
        boolean function = next.is("(") && listsRelations.get(depth);
        if (relationFollows && !function && !(syntax == MYSQL && token.is("dual"))) {
            Name name = name(Name.Kind.RELATION, qualifier, token);
            if (onlyReads.get(depth)) {
                found.add(new Reference(Use.READ, name));
            } else {
                targets.add(name);
            }
        }
    }

    private Name name(Name.Kind kind, Token qualifier, Token token) {
        return new Name(kind, qualifier.isName() ? lexer.spelling(qualifier) : Name.USABLE, lexer.spelling(token));
    }
}
