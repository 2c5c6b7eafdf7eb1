package dev.millpond.cli;

/**
 * A server's limit on connections, and how many are in use.
 *
 * @param setting the server's own name for the limit
 */
record Capacity(String setting, int limit, int used) {
    /** How many more may be opened. A tenth of the limit, and at least two, stay free for everyone else. */
    int room() {
        return Math.max(0, limit - used - Math.max(2, limit / 10));
    }

    String describe() {
        return "%s is %d, with %d in use".formatted(setting, limit, used);
    }
}
