package dev.millpond.lock;

import java.nio.file.Path;

/** This process's {@code fcntl} lock on the whole of a user's file: as strong as the strongest hold that needs it. */
final class RecordLock implements AutoCloseable {
    /** With every link resolved. */
    final Path path;

    private final int mode;

    // Guarded by this.
    private Descriptor file;
    private long readHolds;
    private long writeHolds;

    private RecordLock(Descriptor file, int mode) {
        this.path = file.path;
        this.file = file;
        this.mode = mode;
    }

    static RecordLock open(Path path, int mode) {
        Path realPath;
        try (Descriptor named = Descriptor.openOrCreate(path, mode)) {
            if (Format.hasMagic(named.readStart(Format.HEADER_SIZE))) {
                throw named.refusal("it belongs to another kind of lock. Open it as that kind or name another path");
            }
            realPath = named.realPath();
        }
        return new RecordLock(Descriptor.openOrCreate(realPath, mode), mode);
    }

    static Path companionOf(Path realPath) {
        return realPath.resolveSibling(realPath.getFileName() + ".millpond");
    }

    /** Creates it if it is missing. Whoever may lock the file needs it too, whichever of them comes first. */
    Path companion() {
        Path companion = companionOf(path);
        try (Descriptor directory = Descriptor.openDirectory(path.resolveSibling("."))) {
            directory.createLike(path, companion, mode);
        }
        return companion;
    }

    synchronized boolean tryAdd(boolean shared) {
        short held = type();
        short needed = shared ? Descriptor.SHARED : Descriptor.EXCLUSIVE;
        if (held != needed && held != Descriptor.EXCLUSIVE) {
            boolean locked = held == Descriptor.UNLOCKED ? tryLockCurrentFile(needed) : trySet(needed);
            if (!locked) {
                return false;
            }
        }
        count(shared, 1);
        return true;
    }

    /** Other programs delete their lock files and replace their data files, and a lock on the old one is worthless. */
    private boolean tryLockCurrentFile(short type) {
        for (int tries = 0; tries < 2; tries++) {
            boolean locked = trySet(type);
            if (file.isStillAtPath()) {
                return locked;
            }
            file.unlock(0, Descriptor.TO_END);
            Descriptor old = file;
            file = Descriptor.openOrCreate(path, mode);
            old.close();
        }
        return false;
    }

    synchronized void remove(boolean shared) {
        short held = type();
        count(shared, -1);
        if (type() != held) {
            trySet(type()); // Nothing can be in the way of a weaker lock.
        }
    }

    private void count(boolean shared, int change) {
        if (shared) {
            readHolds += change;
        } else {
            writeHolds += change;
        }
    }

    private short type() {
        if (writeHolds > 0) {
            return Descriptor.EXCLUSIVE;
        }
        return readHolds > 0 ? Descriptor.SHARED : Descriptor.UNLOCKED;
    }

    private boolean trySet(short type) {
        return file.trySetLock(type, 0, Descriptor.TO_END);
    }

    @Override
    public synchronized void close() {
        file.close();
    }
}
