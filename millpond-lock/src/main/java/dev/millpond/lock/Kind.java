package dev.millpond.lock;

/** The kinds of lock. Their codes are part of the file format. */
enum Kind {
    MUTEX(1, "a mutex"),
    SPIN(2, "a spin lock"),
    READ_WRITE(3, "a read-write lock"),
    SEMAPHORE(4, "a semaphore"),
    FILE(5, "the companion of a file lock");

    final int code;
    final String description;

    Kind(int code, String description) {
        this.code = code;
        this.description = description;
    }

    boolean hasReaders() {
        return this == READ_WRITE || this == FILE;
    }

    static String describe(int code) {
        for (Kind kind : values()) {
            if (kind.code == code) {
                return kind.description;
            }
        }
        return "an unknown kind of lock (" + code + ")";
    }
}
