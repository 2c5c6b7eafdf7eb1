package dev.millpond.redis;

import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Remembers which commands had large replies, so that the like need not travel with small ones again.
 *
 * <p>It knows a command in two ways: exactly, and by its <i>family</i>, which is its name and the start of its key, as
 * in {@code GET report:}. A family that turns out to have small members too is judged one by one from then on. All this
 * is only a hint, kept as hashes in a table of fixed size, so threads may race on it and entries may displace others.
 */
final class ReplySizes {
    /** About 20 ms on a link of 100 Mbit/s. */
    static final int LARGE = 256 * 1024;

    /** Suspects travel eight to a batch, so that the next loss narrows them down, and most are cleared at once. */
    private static final int SUSPECT_BYTES = CallQueue.BATCH_BYTES / 8;

    // What an entry says, in its two lowest bits.
    private static final int UNKNOWN = 0;
    private static final int IS_LARGE = 1;
    private static final int IS_SUSPECT = 2;
    private static final int IS_MIXED = 3;
    private static final int VERDICT = 3;

    private static final int ENTRIES = 4096;
    private static final int ARGUMENTS_HASHED = 6;
    private static final int BYTES_HASHED = 128;

    /** Null until there is something to remember, which spares most clients the hashing. */
    private volatile int @Nullable [] table;

    /** How many bytes to allow for the reply. Zero for an ordinary one. */
    int expect(Call call) {
        int[] known = table;
        if (known == null || call.hasSmallReply) {
            return 0;
        }
        int verdict = get(known, exact(call.command()));
        if (verdict == IS_LARGE || get(known, family(call.command())) == IS_LARGE) {
            return CallQueue.BATCH_BYTES;
        }
        return verdict == IS_SUSPECT ? SUSPECT_BYTES : 0;
    }

    void received(Call call, long bytes, @Nullable Object reply) {
        if (bytes >= LARGE) {
            noteLarge(call.command());
        } else if (call.bytes >= SUSPECT_BYTES && table instanceof int[] known && !(reply instanceof JedisException)) {
            int exact = exact(call.command());
            if (get(known, exact) != UNKNOWN) {
                put(known, exact, UNKNOWN);
            }
            int family = family(call.command());
            if (reply != null && get(known, family) == IS_LARGE) { // A missing key says nothing of its family.
                put(known, family, IS_MIXED);
            }
        }
    }

    /**
     * Hears that these linked calls went with their connection, so many bytes into the first reply. A server hangs up on
     * a reply that passes its limit without sending those before it, so any of them may be the cause.
     */
    void lost(Call unanswered, long bytes) {
        for (Call call = unanswered; call != null; call = call.next, bytes = 0) {
            if (bytes >= LARGE) {
                noteLarge(call.command());
            } else if (!call.hasSmallReply) {
                int[] known = table();
                int exact = exact(call.command());
                put(known, exact, unanswered.next == null || get(known, exact) != UNKNOWN ? IS_LARGE : IS_SUSPECT);
            }
        }
    }

    private void noteLarge(CommandArguments command) {
        int[] known = table();
        put(known, exact(command), IS_LARGE);
        int family = family(command);
        if (get(known, family) != IS_MIXED) {
            put(known, family, IS_LARGE);
        }
    }

    private int[] table() {
        int[] known = table;
        if (known == null) {
            known = new int[ENTRIES];
            table = known;
        }
        return known;
    }

    private static int get(int[] known, int hash) {
        int entry = known[index(hash)];
        return (entry & ~VERDICT) == hash << 2 ? entry & VERDICT : UNKNOWN;
    }

    private static void put(int[] known, int hash, int verdict) {
        known[index(hash)] = (hash << 2) | verdict;
    }

    private static int index(int hash) {
        return Math.floorMod((hash * 0x9E3779B9) >>> 16, ENTRIES);
    }

    private static int exact(CommandArguments command) {
        int hash = 1;
        for (int i = 0; i < Math.min(command.size(), ARGUMENTS_HASHED); i++) {
            byte[] argument = command.get(i).getRaw();
            hash = mix(hash, argument, argument.length);
        }
        return hash;
    }

    /** Takes the first argument up to its first digit or its last colon, whichever comes first. */
    private static int family(CommandArguments command) {
        byte[] name = command.get(0).getRaw();
        byte[] key = command.size() > 1 ? command.get(1).getRaw() : name;
        int end = Math.min(key.length, BYTES_HASHED);
        int digit = end;
        int colon = end;
        for (int i = 0; i < end; i++) {
            if (key[i] == ':') {
                colon = i;
            } else if (key[i] >= '0' && key[i] <= '9') {
                digit = Math.min(digit, i);
            }
        }
        return mix(mix(2, name, name.length), key, Math.min(digit, colon));
    }

    private static int mix(int seed, byte[] bytes, int length) {
        int hash = seed * 131 + length;
        for (int i = Math.max(0, length - BYTES_HASHED); i < length; i++) {
            hash = hash * 131 + bytes[i];
        }
        return hash;
    }
}
