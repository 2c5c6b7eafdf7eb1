package dev.millpond.jdbc.internal.sql;

import dev.millpond.pool.internal.Background;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Tells what a text of SQL may do to a session. Thread-safe; answers are cached by text.
 *
 * <p>It is an allow-list: a statement or function that it does not know counts as changing the session. It reads
 * tokens and their neighbours rather than a grammar, so it takes linear time and any text has an answer. Where a
 * server mode changes how a text splits into tokens, every {@link Reading} is classified and the traits are united.
 *
 * <p>The {@link Catalog} adds what the text does not show. Its answer changes with the schema, so ask again for each
 * execution.
 */
public final class SqlClassifier {
    private static final int CACHED_TEXTS = 32 * 1024;
    private static final int CACHED_CHARACTERS = 8 * 1024 * 1024;

    private record Answer(SqlTraits traits, int version) {}

    private static final class Text {
        final SqlTraits own;
        /** Immutable, so a race only repeats the work. */
        @Nullable
        Answer answer;

        Text(SqlTraits own) {
            this.own = own;
        }
    }

    private final Functions functions;
    private final Catalog catalog;
    private final TextCache<Text> cache = new TextCache<>(CACHED_TEXTS, CACHED_CHARACTERS);

    /** Creates a classifier that has only the text to go by. */
    public SqlClassifier(Syntax syntax) {
        this(syntax, List.of(), null, unused -> {}, () -> {});
    }

    /**
     * Creates a classifier for one server.
     *
     * @param harmlessRoutines the names that the user vouches for, in any schema
     * @param background times the catalog's checks; null where there is no catalog to read
     * @param warn is told, at most once, what cannot be seen, in words that follow the pool's name
     * @param onOutdated is told that sessions may have been changed by SQL that was taken for harmless; must not wait
     */
    public SqlClassifier(
            Syntax syntax,
            Collection<String> harmlessRoutines,
            @Nullable Background background,
            Consumer<String> warn,
            Runnable onOutdated) {
        this.functions = Functions.of(syntax, harmlessRoutines);
        this.catalog = new Catalog(functions, background, warn, onOutdated);
    }

    public Syntax syntax() {
        return functions.syntax();
    }

    /** Returns the traits of a text. Never throws, whatever the text, and never waits. */
    public SqlTraits classify(String sql) {
        Text text = cache.get(sql);
        if (text == null) {
            text = new Text(Readings.ofText(sql, functions));
            cache.put(sql, text);
        }
        Answer answer = text.answer;
        int version = catalog.version();
        return answer != null && answer.version == version ? answer.traits : inform(text, version);
    }

    /**
     * Returns the traits of each text of a batch. As within one text, a question for an insert id is about an earlier
     * draw if there is one, so it is the draw that has to be prepared for it.
     */
    public List<SqlTraits> classifyBatch(List<String> texts) {
        var all = new ArrayList<SqlTraits>(texts.size());
        int firstDraw = -1;
        for (String sql : texts) {
            SqlTraits traits = classify(sql);
            if (firstDraw < 0) {
                firstDraw = traits.setsInsertId() ? all.size() : -1;
            } else if (traits.readsInsertId()) {
                traits = traits.changed(0, SqlTraits.READS_ID);
                all.set(firstDraw, all.get(firstDraw).changed(SqlTraits.HANDLES_ID, 0));
            }
            all.add(traits);
        }
        return all;
    }

    /** Returns traits that tell what a batch asks about the statement before it, and not about its own work. */
    public SqlTraits classifyQuestions(List<String> texts, List<SqlTraits> traits) {
        for (int i = texts.size() - 1; i > 0; i--) {
            if (traits.get(i).readsLastStatement()) {
                return classify(String.join("\n;", texts.subList(0, i + 1)));
            }
        }
        return traits.getFirst();
    }

    /** Returns the traits of the statements that a driver may write itself, to change the rows of a query's result. */
    public SqlTraits classifyRowChanges(SqlTraits query) {
        List<Reference> changes = query.references().stream()
                .filter(reference -> reference.use() == Use.READ)
                .flatMap(read ->
                        Stream.of(Use.INSERT, Use.UPDATE, Use.DELETE).map(use -> new Reference(use, read.name())))
                .toList();
        return new SqlTraits(0, 0, 0, changes).with(changes.isEmpty() ? 0 : catalog.effects(changes));
    }

    /** Returns the record for a new session. */
    public Unjudged newUnjudged() {
        return new Unjudged(catalog, syntax());
    }

    /** Returns the start of a text without its literals and comments, for messages. */
    public String withoutValues(String sql) {
        return Redactor.withoutValues(syntax(), sql);
    }

    private SqlTraits inform(Text text, int version) {
        List<Reference> references = text.own.references();
        SqlTraits traits = references.isEmpty() ? text.own : text.own.with(catalog.effects(references));
        text.answer = new Answer(traits, version);
        return traits;
    }
}
