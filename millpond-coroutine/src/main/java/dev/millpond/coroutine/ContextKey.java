package dev.millpond.coroutine;

import java.util.HashMap;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A typed slot in the context that each coroutine has to itself. The context is freed when the coroutine ends, after
 * its clean-ups.
 *
 * {@snippet :
 * static final ContextKey<String> USER = ContextKey.named("user");
 *
 * Co.go(() -> {
 *     USER.set("ada");
 *     System.out.println(USER.get());
 * });
 * }
 */
public final class ContextKey<T> {
    private final String name;
    private final boolean inherited;

    private ContextKey(String name, boolean inherited) {
        this.name = Objects.requireNonNull(name, "name");
        this.inherited = inherited;
    }

    /** A new key whose value only the coroutine that set it can see. The name is for messages. */
    public static <T> ContextKey<T> named(String name) {
        return new ContextKey<>(name, false);
    }

    /** A new key whose value a child receives when it is started. Later changes by either stay their own. */
    public static <T> ContextKey<T> inherited(String name) {
        return new ContextKey<>(name, true);
    }

    /**
     * Sets the calling coroutine's value.
     *
     * @throws IllegalStateException outside a coroutine
     */
    public void set(T value) {
        Objects.requireNonNull(value, "value (use remove() to clear a context key)");
        Coroutine<?> current = Coroutine.require("ContextKey.set");
        if (current.context == null) {
            current.context = HashMap.newHashMap(2);
        }
        current.context.put(this, value);
    }

    /**
     * The calling coroutine's value.
     *
     * @throws NoSuchElementException if it has none
     */
    public T get() {
        return find().orElseThrow(() -> new NoSuchElementException("The context key \"" + name + "\" has no value here."
                + (inherited ? "" : " Children see a value only if the key comes from ContextKey.inherited.")));
    }

    /** The calling coroutine's value: empty if it has none, or if the caller is not a coroutine. */
    @SuppressWarnings("unchecked") // set() takes only a T.
    public Optional<T> find() {
        Coroutine<?> current = Coroutine.current();
        return current == null || current.context == null
                ? Optional.empty()
                : Optional.ofNullable((T) current.context.get(this));
    }

    /** Clears the calling coroutine's value, if it has one. */
    public void remove() {
        Coroutine<?> current = Coroutine.current();
        if (current != null && current.context != null) {
            current.context.remove(this);
        }
    }

    @Override
    public String toString() {
        return "ContextKey[" + name + "]";
    }

    /** The context that a child starts with. */
    static @Nullable Map<ContextKey<?>, Object> inherit(Map<ContextKey<?>, Object> parent) {
        var copy = new HashMap<>(parent);
        copy.keySet().removeIf(key -> !key.inherited);
        return copy.isEmpty() ? null : copy;
    }
}
