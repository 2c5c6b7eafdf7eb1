module shop {
    requires dev.millpond.coroutine;
    requires dev.millpond.jdbc;
    requires dev.millpond.lock;
    requires dev.millpond.micrometer;
    requires dev.millpond.net;
    requires dev.millpond.redis;
    requires java.management;
    requires jdk.jfr;
}
