package dev.millpond.jdbc.internal.sql;

import java.util.Set;

/** Follows the shape of DDL through a text, to tell an expression that runs now from one that is only stored. */
final class DdlShape {
    /** The kinds of object whose definition may hold an expression. */
    private static final Set<String> OBJECTS = Vocabulary.words(
            "table materialized view index domain policy rule function procedure trigger event package");

    /** Those of them that may hold a block of statements. */
    private static final Set<String> WITH_BODY = Vocabulary.words("function procedure trigger event package");

    /** END before one of these closes no BEGIN. */
    private static final Set<String> AFTER_END = Vocabulary.words("if case loop while repeat for");

    private final Syntax syntax;

    /** The open blocks of a routine that is being created, whose semicolons end no statement of the text. */
    private int bodyDepth;

    /** The first kind of object that the statement names, which in DDL is what it defines. */
    private String object = "";

    private boolean sawAdd;
    private boolean sawDefault;
    private boolean inDefault;

    DdlShape(Syntax syntax) {
        this.syntax = syntax;
    }

    void startStatement() {
        object = "";
        sawAdd = sawDefault = inDefault = false;
    }

    void keyword(String verb, Token previous, Token token, Token next) {
        if (object.isEmpty() && OBJECTS.contains(token.key())) {
            object = token.key();
        }
        switch (token.key()) {
            case "add" -> sawAdd = true;
            case "default" -> sawDefault = inDefault = true;
            case "references", "check", "identity" -> inDefault = false;
            case "begin" -> bodyDepth += isInBody() || createsRoutine(verb) ? 1 : 0;
            // A body that is a bare IF is taken to reach to the end of the text.
            case "then" -> bodyDepth += !isInBody() && syntax == Syntax.MYSQL && createsRoutine(verb) ? 1 : 0;
            case "end" -> {
                boolean endsBlock = (previous.is(";") || previous.is("begin")) && !AFTER_END.contains(next.key());
                bodyDepth -= endsBlock && isInBody() ? 1 : 0;
            }
            default -> {}
        }
    }

    /** Outside parentheses, a comma ends a column's default. */
    void comma(int depth) {
        inDefault &= depth > 0;
    }

    boolean isInBody() {
        return bodyDepth > 0;
    }

    boolean isInDefault() {
        return inDefault;
    }

    /** Whether the statement makes rows from its query, or adds a column to those that there are. */
    boolean fillsRows(boolean hasQuery) {
        return (object.equals("table") || object.equals("materialized")) && (hasQuery || sawAdd);
    }

    /** Whether a statement that fills rows also keeps its expressions, to run them again. */
    boolean keepsExpressions() {
        return sawDefault || object.equals("materialized");
    }

    private boolean createsRoutine(String verb) {
        return verb.equals("create") && WITH_BODY.contains(object);
    }
}
