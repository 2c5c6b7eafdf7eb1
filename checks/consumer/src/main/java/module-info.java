module shop {
    requires dev.millpond.jdbc;
    requires dev.millpond.micrometer;
    requires dev.millpond.redis;
    requires java.management;
    requires jdk.jfr;

    // These need Java 25, and the rest must run without them.
    requires static dev.millpond.coroutine;
    requires static dev.millpond.lock;
    requires static dev.millpond.net;
}
