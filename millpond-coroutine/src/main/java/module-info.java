import org.jspecify.annotations.NullMarked;

/** Scopes, channels, select and wait groups on virtual threads. Start at {@link dev.millpond.coroutine.Co}. */
@NullMarked
module dev.millpond.coroutine {
    requires static org.jspecify;

    exports dev.millpond.coroutine;
}
