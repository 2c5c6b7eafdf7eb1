package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.SqlTraits.DEPENDS_ON_SESSION;
import static dev.millpond.jdbc.internal.sql.SqlTraits.OPAQUE;

import dev.millpond.jdbc.internal.sql.Lexer.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * Turns PL/pgSQL, or a MySQL stored program, into the plain statements that it may run. Control flow is dropped, and
 * each expression becomes a query. What is not recognised is left as a statement, and so counts as an unknown verb.
 */
final class Body {
    private final String text;
    private final Lexer lexer;
    private final boolean mysql;
    private final StringBuilder statements = new StringBuilder();
    private final List<Reference> assigned = new ArrayList<>();
    private long traits;
    private boolean declaring;
    private Token token = Token.BOUNDARY;
    private Token next = Token.BOUNDARY;

    private Body(String text, Reading reading) {
        this.text = text;
        this.lexer = new Lexer(text, reading);
        this.mysql = reading.syntax() == Syntax.MYSQL;
    }

    /** The traits of a body. */
    static Readings.Result analyse(String text, Reading reading, Functions functions) {
        var body = new Body(text, reading);
        body.skip(2);
        while (body.token.kind() != Kind.END) {
            body.step();
        }
        var flat = new Lexer(body.statements.toString(), reading);
        SqlTraits found = new Analysis(functions, flat, true).run();
        var own = new SqlTraits(body.traits | (body.lexer.obscure ? OPAQUE : 0), 0, 0, body.assigned);
        return new Readings.Result(found.or(own), !body.lexer.unclosed);
    }

    private void step() {
        if (token.is(";")) {
            skip(1);
        } else if (mysql && token.isName() && next.is(":") && lexer.at(next.end()) != '=') {
            skip(2); // label:
        } else if (!mysql && token.is("<")) {
            skip(5); // <<label>>
        } else if (!mysql && token.is("#")) {
            skip(3); // #variable_conflict use_column
        } else if (token.isName() && isAssignment()) {
            assignment();
        } else if (declaring && !token.is("begin") && !token.is("declare")) {
            expression();
        } else {
            keyword();
        }
    }

    private boolean isAssignment() {
        return next.is(":") || next.is("=") || next.is("[") || (next.is(".") && next.start() == token.end() && !mysql);
    }

    private void keyword() {
        switch (token.key()) {
            case "begin" -> {
                declaring = false;
                skip(next.is("not") ? 3 : next.is("atomic") ? 2 : 1);
            }
            case "declare" -> declaration();
            case "else", "loop", "repeat", "exception" -> skip(1);
            case "if", "elsif", "elseif", "when" -> header("then");
            case "while", "for", "foreach" -> header(mysql ? "do" : "loop");
            case "case" -> after("when");
            case "until" -> after("end");
            case "end", "leave", "iterate", "null" -> until(";");
            case "return", "perform", "assert", "exit", "continue", "signal", "resignal", "raise" -> after(";");
            case "open", "fetch", "move", "close" -> {
                traits |= mysql ? 0 : DEPENDS_ON_SESSION; // Only PostgreSQL's cursors outlive the routine.
                after(";");
            }
            case "get" -> {
                String diagnostics = until(";");
                add(mysql && diagnostics.contains("@") ? diagnostics : "");
            }
            case "set" -> {
                if (mysql && !next.is("statement")) {
                    assignments();
                } else {
                    add(until(";"));
                }
            }
            default -> add(until(";"));
        }
    }

    private void declaration() {
        skip(1);
        if (!mysql) {
            declaring = true;
        } else if (next.is("handler")) {
            skip(2);
            do {
                skip(1); // FOR, or a comma
                skip(token.is("sqlstate") && next.is("value") ? 3 : token.is("sqlstate") || token.is("not") ? 2 : 1);
            } while (token.is(","));
        } else {
            // Not the type, which may look like a call.
            until("default", "for");
            if (!token.is(";")) {
                after(";");
            }
        }
    }

    private void assignments() {
        do {
            skip(1); // SET, or a comma
            if (token.isName() && (next.is("=") || next.is(":") || next.is("."))) {
                assignment();
            } else {
                add("set " + until(","));
            }
        } while (token.is(","));
    }

    private void assignment() {
        if (mysql) {
            // A qualified target is a field of a row.
            if (!next.is(".")) {
                assigned.add(new Reference(Use.ASSIGN, new Name(Name.Kind.SETTING, Name.USABLE, token.name())));
            }
            until("=");
            after(",");
        } else {
            expression();
        }
    }

    private void header(String closer) {
        after(closer);
        skip(1);
    }

    private void after(String closer) {
        skip(1);
        add("select " + until(closer));
    }

    private void expression() {
        add("select " + until(";"));
    }

    private void add(String statement) {
        statements.append(statement).append("\n;");
    }

    /** Returns the text up to a semicolon, or to one of these outside parentheses and CASE expressions. */
    private String until(String... closers) {
        Set<String> ends = Set.of(closers);
        int from = token.start();
        boolean qualified = false;
        for (int depth = 0; !token.is(";") && (depth > 0 || qualified || !ends.contains(token.key())); skip(1)) {
            switch (qualified ? "" : token.key()) {
                case "(", "case" -> depth++;
                case ")", "end" -> depth--;
                case "execute" -> traits |= OPAQUE;
                default -> {}
            }
            qualified = token.is(".") && next.isName();
            // MySQL's catalog shows 'it''s' as 'it's', after which strings and code change places.
            traits |= mysql && token.kind() == Kind.STRING && next.isName() && next.start() == token.end() ? OPAQUE : 0;
        }
        return text.substring(from, token.start());
    }

    private void skip(int tokens) {
        for (int i = 0; i < tokens; i++) {
            token = next;
            next = Token.next(lexer);
        }
    }
}
