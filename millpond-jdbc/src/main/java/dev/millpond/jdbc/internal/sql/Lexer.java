package dev.millpond.jdbc.internal.sql;

import static dev.millpond.jdbc.internal.sql.Syntax.H2;
import static dev.millpond.jdbc.internal.sql.Syntax.MYSQL;
import static dev.millpond.jdbc.internal.sql.Syntax.POSTGRESQL;
import static dev.millpond.jdbc.internal.sql.Syntax.SQLITE;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Splits SQL into tokens under one {@link Reading}, in a single pass. Comments are skipped. */
final class Lexer {
    enum Kind {
        WORD,
        /** In quotes or brackets. MySQL's double-quoted strings come as this too, since a mode makes them names. */
        NAME,
        STRING,
        NUMBER,
        /** One character of punctuation. */
        SYMBOL,
        END
    }

    private static final Pattern UNICODE_ESCAPE = Pattern.compile("\\\\(?:\\+00)?(\\p{XDigit}{4})");

    private final String sql;
    private final Reading reading;
    private final Syntax syntax;
    private int position;
    private boolean insideExecutableComment;
    private String versionSeen = "";

    Kind kind = Kind.END;
    int start;

    /** The text ended inside a quote or a comment. */
    boolean unclosed;

    /** The text has a construct for which the readings do not cover every possibility. */
    boolean obscure;

    /** The text has a construct that a driver may split differently from its server. */
    boolean confusesDrivers;

    Lexer(String sql, Reading reading) {
        this.sql = sql;
        this.reading = reading;
        this.syntax = reading.syntax();
    }

    /** Where the current token ends. */
    int end() {
        return position;
    }

    /** The character at an index, or zero outside the text. */
    char at(int index) {
        return index >= 0 && index < sql.length() ? sql.charAt(index) : 0;
    }

    boolean isBlankFrom(int index) {
        return index >= sql.length() || sql.substring(index).isBlank();
    }

    /** The current token as written. */
    String text() {
        return sql.substring(start, position);
    }

    /** The current word or name as the server looks it up: without quotes, and in lower case unless case matters. */
    String name() {
        if (kind == Kind.WORD) {
            return text().toLowerCase(Locale.ROOT);
        }
        boolean unicode = at(start + 1) == '&' && isWordStart(at(start));
        int from = start + (unicode ? 3 : 1);
        String name = sql.substring(from, Math.max(from, position - 1));
        if (unicode) {
            name = UNICODE_ESCAPE
                    .matcher(name)
                    .replaceAll(
                            code -> Matcher.quoteReplacement(Character.toString(Integer.parseInt(code.group(1), 16))));
        }
        return syntax == POSTGRESQL ? name : name.toLowerCase(Locale.ROOT);
    }

    /** An earlier word or name as the catalog spells it. MySQL's tables keep their case, and PostgreSQL folds only ASCII. */
    String spelling(Token token) {
        if (token.kind() == Kind.NAME) {
            String quote = String.valueOf(at(token.end() - 1));
            String name = syntax == POSTGRESQL
                    ? token.name()
                    : sql.substring(token.start() + 1, Math.max(token.start() + 1, token.end() - 1));
            return name.replace(quote + quote, quote);
        }
        char[] letters = sql.substring(token.start(), token.end()).toCharArray();
        for (int i = 0; syntax == POSTGRESQL && i < letters.length; i++) {
            letters[i] = letters[i] < 0x80 ? Character.toLowerCase(letters[i]) : letters[i];
        }
        return new String(letters);
    }

    Kind next() {
        skipSpaceAndComments();
        start = position;
        kind = position < sql.length() ? token(sql.charAt(position)) : Kind.END;
        unclosed |= kind == Kind.END && insideExecutableComment;
        return kind;
    }

    private Kind token(char c) {
        char second = at(position + 1);
        if (syntax == POSTGRESQL && (c == 'e' || c == 'E') && second == '\'') {
            position++;
            return escapeString();
        }
        if ((c == 'u' || c == 'U')
                && second == '&'
                && at(position + 2) == '"'
                && (syntax == POSTGRESQL || syntax == H2)) {
            position += 2;
            return quoted(Kind.NAME, '"', false);
        }
        if (isWordStart(c) || (c == '$' && syntax == MYSQL)) {
            return word();
        }
        if (isDigit(c)) {
            return number();
        }
        if (c == '\'') {
            return quoted(Kind.STRING, c, reading.backslashes());
        }
        if (c == '"') {
            return quoted(Kind.NAME, c, reading.backslashes() && !reading.ansiQuotes());
        }
        if (c == '`' && syntax != POSTGRESQL) {
            return quoted(Kind.NAME, c, false);
        }
        if (c == '[' && (syntax == SQLITE || (syntax == H2 && !reading.ansiQuotes()))) {
            skipPast("]", position);
            return Kind.NAME;
        }
        if (c == '$' && syntax != SQLITE && dollarString()) {
            return Kind.STRING;
        }
        confusesDrivers |= c == '\\' || c == '$' || c == 0 || (syntax == MYSQL && isHalfAComment(c, second));
        position++;
        return Kind.SYMBOL;
    }

    /** MySQL reads {@code 1--1} as arithmetic, and has no {@code //} comments; its drivers have not always agreed. */
    private static boolean isHalfAComment(char c, char second) {
        return (c == '-' && second == '-') || (second == '/' && (c == '/' || c == '*'));
    }

    private Kind word() {
        do {
            position++;
        } while (isWordPart(at(position)));
        return Kind.WORD;
    }

    private Kind number() {
        skipDigits();
        boolean fraction = at(position) == '.';
        if (fraction) {
            position++;
            skipDigits();
        }
        if (at(position) == 'e' || at(position) == 'E') {
            int digits = position + (at(position + 1) == '+' || at(position + 1) == '-' ? 2 : 1);
            if (isDigit(at(digits))) {
                position = digits;
                skipDigits();
                return Kind.NUMBER;
            }
        }
        // MySQL's names may begin with a digit.
        boolean name = syntax == MYSQL && !fraction && at(start - 1) != '.' && isWordPart(at(position));
        return name ? word() : Kind.NUMBER;
    }

    private void skipDigits() {
        while (isDigit(at(position))) {
            position++;
        }
    }

    private Kind quoted(Kind result, char quote, boolean backslashes) {
        position++;
        while (position < sql.length()) {
            char c = sql.charAt(position++);
            confusesDrivers |= c == 0 || (c == '\\' && (quote != '\'' || at(position) == quote));
            if (c == '\\' && backslashes) {
                position++;
            } else if (c == quote) {
                if (at(position) != quote) {
                    return result;
                }
                position++;
            }
        }
        position = sql.length();
        unclosed = true;
        return result;
    }

    /** PostgreSQL continues {@code E'...'} in a string on the next line, where backslashes still escape. */
    private Kind escapeString() {
        while (true) {
            quoted(Kind.STRING, '\'', true);
            int end = position;
            skipSpaceAndComments();
            if (at(position) != '\'') {
                position = end;
                return Kind.STRING;
            }
            confusesDrivers = true;
        }
    }

    private boolean dollarString() {
        int tagEnd = position + 1;
        if (syntax == POSTGRESQL && isWordStart(at(tagEnd))) {
            while (isWordStart(at(tagEnd)) || isDigit(at(tagEnd))) {
                tagEnd++;
            }
        }
        if (at(tagEnd) != '$') {
            return false;
        }
        confusesDrivers |= tagEnd > position + 1 || at(position - 1) > ' ';
        // A tag holds no dollar sign, so failed comparisons never overlap and the search is linear.
        int length = tagEnd + 1 - position;
        for (int i = sql.indexOf('$', tagEnd + 1); i >= 0; i = sql.indexOf('$', i + 1)) {
            if (sql.regionMatches(i, sql, position, length)) {
                position = i + length;
                return true;
            }
        }
        position = sql.length();
        unclosed = true;
        return true;
    }

    private void skipSpaceAndComments() {
        while (position < sql.length()) {
            char c = sql.charAt(position);
            char second = at(position + 1);
            if (isSpace(c)) {
                position++;
            } else if (startsLineComment(c, second)) {
                skipLine();
            } else if (c == '/' && second == '*') {
                blockComment();
            } else if (c == '*' && second == '/' && insideExecutableComment) {
                insideExecutableComment = false;
                position += 2;
            } else {
                return;
            }
        }
    }

    private boolean startsLineComment(char c, char second) {
        return switch (c) {
            case '-' -> second == '-' && (syntax != MYSQL || at(position + 2) <= ' ' || at(position + 2) == 0x7F);
            case '#' -> syntax == MYSQL;
            case '/' -> second == '/' && syntax == H2;
            default -> false;
        };
    }

    private void skipLine() {
        boolean returnEndsLine = syntax == POSTGRESQL || syntax == H2;
        while (position < sql.length() && at(position) != '\n' && !(returnEndsLine && at(position) == '\r')) {
            confusesDrivers |= at(position) == 0 || (at(position) == '\r' && at(position + 1) != '\n');
            position++;
        }
    }

    private void blockComment() {
        obscure |= insideExecutableComment;
        position += 2;
        if (syntax == MYSQL && (at(position) == '!' || (at(position) == 'M' && at(position + 1) == '!'))) {
            executableComment();
            return;
        }
        boolean nests = syntax == POSTGRESQL || syntax == H2;
        confusesDrivers |= at(position) == '/';
        int depth = 1;
        while (position < sql.length()) {
            char c = sql.charAt(position++);
            if (c == '*' && at(position) == '/') {
                position++;
                if (--depth == 0) {
                    confusesDrivers |= at(position) == '*' || at(position) == '/';
                    return;
                }
            } else if (nests && c == '/' && at(position) == '*') {
                position++;
                depth++;
                confusesDrivers = true;
            }
        }
        unclosed = true;
    }

    private void executableComment() {
        confusesDrivers = true;
        int from = position;
        position += at(position) == 'M' ? 2 : 1;
        skipDigits();
        boolean versioned = position > from + 1;
        if (versioned) {
            // With two versions the server may run one comment and skip the other, which no reading covers.
            String version = sql.substring(from, position);
            obscure |= !versionSeen.isEmpty() && !versionSeen.equals(version);
            versionSeen = version;
        }
        if (versioned && !reading.runsVersioned()) {
            skipPast("*/", position);
        } else {
            insideExecutableComment = true;
        }
    }

    private void skipPast(String closer, int from) {
        int found = sql.indexOf(closer, from);
        unclosed |= found < 0;
        position = found < 0 ? sql.length() : found + closer.length();
    }

    private boolean isSpace(char c) {
        return c <= ' ' ? c != 0 : c >= 0x80 && syntax == H2 && Character.isSpaceChar(c);
    }

    private boolean isWordStart(char c) {
        return c < 0x80 ? (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' : !isSpace(c);
    }

    boolean isWordPart(char c) {
        return isWordStart(c) || isDigit(c) || c == '$';
    }

    static boolean isDigit(char c) {
        return c >= '0' && c <= '9';
    }
}
