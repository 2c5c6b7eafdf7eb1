package dev.millpond.jdbc.internal.session;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The JDBC settings that a caller wants, or that a session has. A missing value means "as the session began". States
 * are immutable, so the usual case, nothing to send, is one comparison of references.
 */
public final class State {
    /** Equal to no value that a caller can want, so that the setting is sent again. */
    private static final Object UNKNOWN = new Object();

    public static final State PRISTINE = new State(new Object[Setting.ALL.size()]).with(Setting.AUTO_COMMIT, true);

    private final @Nullable Object[] values;
    private final boolean autoCommit;

    private State(@Nullable Object[] values) {
        this.values = values;
        this.autoCommit = Objects.equals(values[Setting.AUTO_COMMIT.index], true);
    }

    public boolean autoCommit() {
        return autoCommit;
    }

    @SuppressWarnings("unchecked") // Only with() stores values, and it checks their type.
    public <V> @Nullable V get(Setting<V> setting) {
        Object value = values[setting.index];
        return value == UNKNOWN ? null : (V) value;
    }

    public <V> State with(Setting<V> setting, @Nullable V value) {
        return put(setting, value);
    }

    /** Whether it has a value for any setting that could change what one read gives. */
    public boolean affectsReads() {
        for (Setting<?> setting : Setting.ALL) {
            boolean ofTransactions =
                    setting == Setting.AUTO_COMMIT || setting == Setting.READ_ONLY || setting == Setting.ISOLATION;
            if (!ofTransactions && values[setting.index] != null) {
                return true;
            }
        }
        return false;
    }

    public boolean hasCatalogAndSchemaOf(State other) {
        return Objects.equals(get(Setting.CATALOG), other.get(Setting.CATALOG))
                && Objects.equals(get(Setting.SCHEMA), other.get(Setting.SCHEMA));
    }

    State unknown(Setting<?> setting) {
        return put(setting, UNKNOWN);
    }

    boolean isUnknown(Setting<?> setting) {
        return values[setting.index] == UNKNOWN;
    }

    private State put(Setting<?> setting, @Nullable Object value) {
        if (Objects.equals(values[setting.index], value)) {
            return this;
        }
        @Nullable Object[] changed = values.clone();
        changed[setting.index] = value;
        return new State(changed);
    }
}
