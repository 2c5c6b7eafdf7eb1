package dev.millpond.jdbc.internal.sql;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Notices that a use which the catalog took to leave nothing in a session now does. Its definition changed before the
 * catalog saw that, so any session may hold what it left meanwhile. Thread-safe.
 */
final class Trust {
    private final Set<Reference> harmless = ConcurrentHashMap.newKeySet();
    private final Runnable onBroken;

    /** @param onBroken must not wait */
    Trust(Runnable onBroken) {
        this.onBroken = onBroken;
    }

    /** Remembers the answers that the catalog is about to forget. */
    void keep(Map<Reference, Long> answers) {
        if (harmless.size() > Entries.MOST_NAMES * Use.values().length) {
            harmless.clear();
        }
        answers.forEach((reference, effects) -> {
            if ((effects & SqlTraits.CHANGES_SESSION) == 0) {
                harmless.add(reference);
            }
        });
    }

    /** Compares a new answer with those. One report stands for all that a migration has changed. */
    void compare(Reference reference, long effects) {
        if ((effects & SqlTraits.CHANGES_SESSION) != 0 && harmless.remove(reference)) {
            harmless.clear();
            onBroken.run();
        }
    }
}
