package dev.millpond.jdbc.internal.handle;

import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** All that a caller has told one statement, so that a statement on another session can be told the same. */
final class Replay<S extends Statement> {
    /** More than any driver takes. It keeps a wild index from allocating a huge array. */
    private static final int MOST_PARAMETERS = 1 << 20;

    /** Stands for a parameter that is bound to the physical statement, and cannot be bound to another. */
    private static final Call<Statement> SPENT = new Marker();
    /** Stands for such a parameter after its physical statement has gone. */
    private static final Call<Statement> MISSING = new Marker();

    private @Nullable Map<String, Call<S>> options;
    private @Nullable Map<String, Call<S>> named;
    private @Nullable Call<S>[] parameters = newArray(4);
    private @Nullable List<Call<S>> batch;
    private int spentParameters;
    private int missingParameters;
    private boolean batchSpent;
    private boolean batchMissing;

    void option(String name, Call<S> call) {
        if (options == null) {
            options = new LinkedHashMap<>();
        }
        // The order matters where one option limits another.
        options.remove(name);
        options.put(name, call);
    }

    /** A null call records that the parameter cannot be bound again. */
    void parameter(int index, @Nullable Call<S> call) throws SQLException {
        if (index < 1 || index > MOST_PARAMETERS) {
            throw new SQLException("The parameter index " + index + " is out of range.", "07009");
        }
        if (index > parameters.length) {
            parameters = Arrays.copyOf(parameters, Math.max(index, parameters.length * 2));
        }
        count(call, parameters[index - 1]);
        parameters[index - 1] = call == null ? marker(SPENT) : call;
    }

    void parameter(String name, @Nullable Call<S> call) {
        if (named == null) {
            named = new LinkedHashMap<>();
        }
        count(call, named.put(name, call == null ? marker(SPENT) : call));
    }

    private void count(@Nullable Call<S> added, @Nullable Call<S> replaced) {
        spentParameters += (added == null ? 1 : 0) - (replaced == SPENT ? 1 : 0);
        missingParameters -= replaced == MISSING ? 1 : 0;
    }

    void clearParameters() {
        Arrays.fill(parameters, null);
        named = null;
        spentParameters = 0;
        missingParameters = 0;
    }

    /** Adds the present parameters to the batch. */
    void addRow() {
        @Nullable Call<S>[] row = parameters.clone();
        List<Call<S>> byName = named == null ? List.of() : List.copyOf(named.values());
        batchSpent |= spentParameters > 0;
        batchMissing |= missingParameters > 0;
        addToBatch(statement -> {
            bind(statement, row, byName);
            ((PreparedStatement) statement).addBatch();
        });
    }

    void addToBatch(Call<S> add) {
        if (batch == null) {
            batch = new ArrayList<>();
        }
        batch.add(add);
    }

    void clearBatch() {
        batch = null;
        batchSpent = false;
        batchMissing = false;
    }

    /** Whether {@link #onto} can make a statement that is the same in every way. */
    boolean isComplete() {
        return spentParameters == 0 && !batchSpent;
    }

    /** Whether the physical statement lacks something that the caller gave an earlier one. */
    boolean isMissing(boolean inBatch) {
        return inBatch ? batchMissing : missingParameters > 0;
    }

    /** A call that the driver refuses is forgotten, as it would have been had the caller made it directly. */
    void onto(S statement) throws SQLException {
        if (!isComplete()) {
            loseSpent();
        }
        if (options != null) {
            for (var each = options.values().iterator(); each.hasNext(); ) {
                try {
                    each.next().run(statement);
                } catch (SQLException e) {
                    each.remove();
                    throw e;
                }
            }
        }
        if (batch != null && !batchMissing) {
            for (Call<S> add : batch) {
                add.run(statement);
            }
            if (statement instanceof PreparedStatement prepared) {
                prepared.clearParameters();
            }
        }
        bind(statement, parameters, named == null ? List.of() : named.values());
    }

    private static <S> void bind(S statement, @Nullable Call<S>[] row, Iterable<Call<S>> byName) throws SQLException {
        for (int i = 0; i < row.length; i++) {
            if (row[i] instanceof Call<S> call) {
                try {
                    call.run(statement);
                } catch (SQLException e) {
                    row[i] = null;
                    throw e;
                }
            }
        }
        for (Call<S> call : byName) {
            call.run(statement);
        }
    }

    private void loseSpent() {
        for (int i = 0; i < parameters.length; i++) {
            parameters[i] = parameters[i] == SPENT ? marker(MISSING) : parameters[i];
        }
        if (named != null) {
            named.replaceAll((unused, call) -> call == SPENT ? marker(MISSING) : call);
        }
        missingParameters += spentParameters;
        spentParameters = 0;
        batchMissing |= batchSpent;
        batchSpent = false;
    }

    @SuppressWarnings("unchecked")
    private Call<S> marker(Call<Statement> marker) {
        return (Call<S>) marker;
    }

    private static final class Marker implements Call<Statement> {
        @Override
        public void run(Statement statement) {}
    }

    @SuppressWarnings("unchecked")
    private static <S> @Nullable Call<S>[] newArray(int length) {
        return (Call<S>[]) new Call<?>[length];
    }
}
