package dev.millpond.jdbc.internal.sql;

import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A cache keyed by SQL text, bounded in entries and in characters, whose hits write nothing.
 *
 * <p>Readers look at the slots without synchronisation. Entries have only final fields, so a reader sees a whole entry
 * or none, and a stale view merely costs a miss. Eviction is random because recency would need a write on each hit.
 *
 * @param <V> what is known about a text
 */
public final class TextCache<V> {
    /** Longer texts are never kept: comparing one costs nearly as much as reading it again. */
    static final int LONGEST_TEXT = 64 * 1024;

    private static final int WAYS = 4;
    private static final int FIRST_ENTRIES = 256;

    private record Entry<V>(String text, int hash, V value) {}

    /** It starts small, and grows whenever it would have to evict. */
    private @Nullable Entry<V>[] slots;

    private final int maximumEntries;
    private final long maximumCharacters;
    private final ReentrantLock writing = new ReentrantLock();

    /** Guarded by {@link #writing}. */
    private long characters;

    /** Creates a cache of at most {@code entries} texts, a power of two from 8, and so many characters in all. */
    public TextCache(int entries, long maximumCharacters) {
        this.slots = table(Math.min(entries, FIRST_ENTRIES));
        this.maximumEntries = entries;
        this.maximumCharacters = maximumCharacters;
    }

    /** Returns what was put for this text, unless it has been forgotten. */
    public @Nullable V get(String text) {
        if (text.length() > LONGEST_TEXT) {
            return null;
        }
        int hash = text.hashCode();
        @Nullable Entry<V>[] table = slots;
        int first = firstSlot(hash, table.length);
        for (int way = 0; way < WAYS; way++) {
            Entry<V> entry = table[first + way];
            if (entry == null) {
                break;
            }
            if (entry.hash == hash && entry.text.equals(text)) {
                return entry.value;
            }
        }
        return null;
    }

    /** Offers a value. It is dropped if the text is too long or another thread is writing, so nobody ever waits. */
    public void put(String text, V value) {
        if (text.length() > LONGEST_TEXT || !writing.tryLock()) {
            return;
        }
        try {
            if (characters + text.length() > maximumCharacters) {
                Arrays.fill(slots, null);
                characters = 0;
            }
            int hash = text.hashCode();
            int slot = slotFor(text, hash);
            Entry<V> old = slots[slot];
            characters += text.length() - (old == null ? 0 : old.text.length());
            slots[slot] = new Entry<>(text, hash, value);
        } finally {
            writing.unlock();
        }
    }

    private int slotFor(String text, int hash) {
        int first = firstSlot(hash, slots.length);
        for (int slot = first; slot < first + WAYS; slot++) {
            Entry<V> entry = slots[slot];
            if (entry == null || (entry.hash == hash && entry.text.equals(text))) {
                return slot;
            }
        }
        if (slots.length < maximumEntries) {
            @Nullable Entry<V>[] old = slots;
            slots = table(2 * old.length);
            // Each set splits in two, so every entry finds room.
            for (Entry<V> entry : old) {
                if (entry != null) {
                    slots[slotFor(entry.text, entry.hash)] = entry;
                }
            }
            return slotFor(text, hash);
        }
        return first + ThreadLocalRandom.current().nextInt(WAYS);
    }

    /** Texts that differ in one digit have neighbouring hashes; the multiplication spreads them. */
    private static int firstSlot(int hash, int entries) {
        return ((hash * 0x9E3779B9) >>> (Integer.numberOfLeadingZeros(entries / WAYS) + 1)) * WAYS;
    }

    @SuppressWarnings("unchecked") // An array of a generic type cannot be created any other way.
    private static <V> @Nullable Entry<V>[] table(int entries) {
        return (@Nullable Entry<V>[]) new Entry<?>[entries];
    }
}
