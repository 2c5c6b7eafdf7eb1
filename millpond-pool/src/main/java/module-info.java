import org.jspecify.annotations.NullMarked;

/** A fair, fast pool of any resource, for virtual and platform threads. */
@NullMarked
@SuppressWarnings("module") // The modules that the internals are exported to are built after this one.
module dev.millpond.pool {
    requires static java.management;
    requires static jdk.jfr;
    requires static org.jspecify;

    exports dev.millpond.pool;
    exports dev.millpond.pool.internal to
            dev.millpond.jdbc,
            dev.millpond.net,
            dev.millpond.redis;
}
