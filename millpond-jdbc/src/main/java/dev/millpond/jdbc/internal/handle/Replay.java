package dev.millpond.jdbc.internal.handle;

import dev.millpond.jdbc.internal.driver.Parameter;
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

    private static final long LARGEST_BATCH = 16 << 20;

    /** Stands for a parameter that is bound to the physical statement, and cannot be bound to another. */
    private static final Parameter<Statement> SPENT = new Marker();
    /** Stands for such a parameter after its physical statement has gone. */
    private static final Parameter<Statement> MISSING = new Marker();

    private record Option<S>(@Nullable Object value, Call<S> call) {}

    private @Nullable Map<String, Option<S>> options;
    private @Nullable Map<String, Parameter<S>> named;
    /** Of {@code Object}, since the JIT compiler guesses wrong about a store into an array of an interface. */
    private @Nullable Object[] parameters = new Object[4];

    private @Nullable List<Call<S>> batch;
    private int spentParameters;
    private int missingParameters;
    private boolean batchSpent;
    private boolean batchMissing;

    /** Whether a floating-point number has been bound. */
    boolean hasFloats;

    /** Whether a stream or LOB has been bound, or an object that may hold one. */
    boolean hasStreams;

    // Roughly, in bytes: what was bound since the last row, the largest value, and the whole batch.
    private long rowSize;
    private long largest;
    private long batchSize;

    void option(String name, @Nullable Object value, Call<S> call) {
        if (options == null) {
            options = new LinkedHashMap<>();
        }
        // The order matters where one option limits another.
        options.remove(name);
        options.put(name, new Option<>(value, call));
    }

    @Nullable
    Object option(String name) {
        return options != null && options.get(name) instanceof Option<S> option ? option.value() : null;
    }

    /** Whether no option changes which rows come, or how. A query timeout is longer than any batch may take. */
    boolean hasPlainOptions() {
        if (options != null) {
            for (var option : options.entrySet()) {
                long value = option.getValue().value() instanceof Number number ? number.longValue() : -1;
                boolean plain = switch (option.getKey()) {
                    case "setQueryTimeout" -> value >= 0;
                    case "setMaxRows", "setFetchSize", "setMaxFieldSize" -> value == 0;
                    default -> false;
                };
                if (!plain) {
                    return false;
                }
            }
        }
        return true;
    }

    /** The parameters as data, or null unless exactly so many are set and all can be bound again. */
    @Nullable
    List<Parameter<S>> parameters(int count) {
        var all = new ArrayList<Parameter<S>>(count);
        for (int i = 0; i < parameters.length; i++) {
            Parameter<S> parameter = at(parameters, i);
            if ((parameter == null) == (i < count)) {
                return null;
            } else if (parameter != null) {
                all.add(parameter);
            }
        }
        return all.size() == count && spentParameters + missingParameters == 0 ? all : null;
    }

    /** At most how many bytes the parameters take. */
    long sizeOf(int count) {
        return count * Math.max(largest, Long.BYTES);
    }

    /** A null call records that the parameter cannot be bound again. */
    void parameter(int index, long size, @Nullable Parameter<S> call) throws SQLException {
        if (index < 1 || index > MOST_PARAMETERS) {
            throw new SQLException("The parameter index " + index + " is out of range.", "07009");
        }
        if (index > parameters.length) {
            parameters = Arrays.copyOf(parameters, Math.max(index, parameters.length * 2));
        }
        count(call, size, at(parameters, index - 1));
        parameters[index - 1] = call == null ? marker(SPENT) : call;
    }

    void parameter(String name, long size, @Nullable Parameter<S> call) {
        if (named == null) {
            named = new LinkedHashMap<>();
        }
        count(call, size, named.put(name, call == null ? marker(SPENT) : call));
    }

    private void count(@Nullable Parameter<S> added, long size, @Nullable Parameter<S> replaced) {
        rowSize += size;
        largest = Math.max(largest, size);
        spentParameters += (added == null ? 1 : 0) - (replaced == SPENT ? 1 : 0);
        missingParameters -= replaced == MISSING ? 1 : 0;
    }

    void clearParameters() {
        Arrays.fill(parameters, null);
        named = null;
        spentParameters = 0;
        missingParameters = 0;
        largest = 0;
    }

    /** Whether the batch, with so many more bytes, is small enough to keep beside the driver's own copy. */
    boolean affords(long more) {
        return batchSize + rowSize + more <= LARGEST_BATCH;
    }

    /** Notes that only the physical statement has the batch, and lets go of the copy. */
    void spendBatch() {
        batch = null;
        batchSpent = true;
        batchMissing |= missingParameters > 0;
    }

    /** Adds the present parameters to the batch. */
    void addRow() {
        batchMissing |= missingParameters > 0;
        if (batchSpent || spentParameters > 0) {
            spendBatch();
            return;
        }
        @Nullable Object[] row = parameters.clone();
        List<Parameter<S>> byName = named == null ? List.of() : List.copyOf(named.values());
        addToBatch(rowSize + 32L * row.length, statement -> {
            bind(statement, row, byName);
            ((PreparedStatement) statement).addBatch();
        });
        rowSize = 0;
    }

    void addToBatch(long size, Call<S> add) {
        if (batchSpent) {
            return;
        }
        batchSize += size;
        if (batch == null) {
            batch = new ArrayList<>();
        }
        batch.add(add);
    }

    boolean hasBatch() {
        return batch != null || batchSpent;
    }

    void clearBatch() {
        batch = null;
        batchSize = 0;
        rowSize = 0;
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
                    each.next().call().run(statement);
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

    private static <S> void bind(S statement, @Nullable Object[] row, Iterable<Parameter<S>> byName)
            throws SQLException {
        for (int i = 0; i < row.length; i++) {
            if (Replay.<S>at(row, i) instanceof Parameter<S> call) {
                try {
                    call.bind(statement, i + 1);
                } catch (SQLException e) {
                    row[i] = null;
                    throw e;
                }
            }
        }
        for (Parameter<S> call : byName) {
            call.bind(statement, 0);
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
    private Parameter<S> marker(Parameter<Statement> marker) {
        return (Parameter<S>) marker;
    }

    private static final class Marker implements Parameter<Statement> {
        @Override
        public void bind(Statement statement, int index) {}
    }

    @SuppressWarnings("unchecked")
    private static <S> @Nullable Parameter<S> at(@Nullable Object[] row, int index) {
        return (Parameter<S>) row[index];
    }
}
