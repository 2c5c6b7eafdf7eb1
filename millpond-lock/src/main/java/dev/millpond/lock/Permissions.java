package dev.millpond.lock;

/** Who may use a file: its permission bits, and the ids of its owner and group. */
record Permissions(int mode, int user, int group) {
    static final int OWNER_READ_WRITE = 0b110_000_000;

    private static final int ALL_READ_WRITE = 0b110_110_110;
    private static final int GROUP = 0b000_111_000;
    private static final int OTHERS = 0b000_000_111;

    /** The bits for a file with the same users. If it is in another group, that group counts as others. */
    int readWriteBits(boolean sameGroup) {
        return ALL_READ_WRITE & (sameGroup ? mode : (mode & ~GROUP) | ((mode & OTHERS) << 3));
    }
}
