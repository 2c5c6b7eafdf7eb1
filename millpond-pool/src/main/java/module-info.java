import org.jspecify.annotations.NullMarked;

/** A fair, fast pool of any resource, for virtual and platform threads. */
@NullMarked
module dev.millpond.pool {
    requires static java.management;
    requires static jdk.jfr;
    requires static org.jspecify;

    exports dev.millpond.pool;
}
