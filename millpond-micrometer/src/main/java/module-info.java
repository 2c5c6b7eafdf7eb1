import org.jspecify.annotations.NullMarked;

/** Micrometer meters for any pool. */
@NullMarked
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"})
module dev.millpond.micrometer {
    requires transitive dev.millpond.pool;
    requires transitive micrometer.core;
    requires static org.jspecify;

    exports dev.millpond.micrometer;
}
