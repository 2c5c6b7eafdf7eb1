package dev.millpond.bench;

import dev.millpond.testkit.RedisServer;
import java.util.concurrent.Callable;

/**
 * A server that benchmarks need. The parent JVM starts it once, on first need, and stops it at the end of the run;
 * contenders get its address from {@link Trial#url}.
 *
 * @param name tells services apart: one is started for each name
 * @param starter starts the server, and loads any data that all contenders share
 */
public record Service(String name, Callable<Running> starter) {
    /** A Redis server. */
    public static final Service REDIS = new Service("redis", () -> {
        RedisServer server = RedisServer.start();
        return new Running(server.url(), server);
    });

    /** A started server: where it listens, and how to stop it. */
    public record Running(String url, AutoCloseable stopper) {}
}
