import org.jspecify.annotations.NullMarked;

/** Locks shared between the processes of one machine. Start at {@link dev.millpond.lock.ProcessLocks}. */
@NullMarked
module dev.millpond.lock {
    requires static org.jspecify;

    exports dev.millpond.lock;
}
