package dev.millpond.testkit;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * A throwaway Redis that saves nothing.
 *
 * {@snippet :
 * try (var redis = RedisServer.start("--requirepass", "secret")) {
 *     connect(redis.url());
 * }
 * }
 */
public final class RedisServer extends ServerProcess {
    private final boolean tls;
    private final List<String> arguments;
    private volatile boolean readyWhileLoading;

    private RedisServer(boolean tls, String... arguments) {
        super("redis");
        this.tls = tls;
        this.arguments = List.of(arguments);
    }

    /** Starts a server. The arguments come last on its command line, so they override the kit's. */
    public static RedisServer start(String... arguments) {
        var server = new RedisServer(false, arguments);
        server.launch(() -> {});
        return server;
    }

    /** Starts a server whose port speaks only TLS, with the certificate of {@link Tls}. */
    public static RedisServer startWithTls(String... arguments) {
        var server = new RedisServer(true, arguments);
        server.launch(server::installCertificates);
        return server;
    }

    /** As {@link #restart}, but returns as soon as the server listens, which is before it has loaded its data. */
    public void restartUntilLoading() {
        readyWhileLoading = true;
        try {
            restart();
        } finally {
            readyWhileLoading = false;
        }
    }

    public String url() {
        return (tls ? "rediss://" : "redis://") + host() + ":" + port();
    }

    public Path unixSocket() {
        return directory().resolve("redis.sock");
    }

    /** Runs a command through redis-cli on the Unix socket, and returns the reply as it prints it. */
    public String cli(String... command) {
        return runCli(List.of("-s", file("redis.sock")), command);
    }

    /** Runs redis-cli's cluster manager, which takes an address of its own. Valkey's refuses a socket beside it. */
    void manageCluster(String... command) {
        runCli(List.of("--cluster"), command);
    }

    private String runCli(List<String> options, String... command) {
        var line = new ArrayList<>(List.of(Host.program("redis-cli", "redis-server")));
        line.addAll(options);
        line.addAll(List.of(command));
        return runTool(line).strip();
    }

    @Override
    List<String> command() {
        var line = new ArrayList<>(List.of(Host.program("redis-server", "redis-server")));
        line.addAll(List.of("--bind", host(), "--unixsocket", file("redis.sock"), "--save", ""));
        line.addAll(List.of("--tcp-backlog", "4096", "--port", tls ? "0" : String.valueOf(port())));
        if (tls) {
            line.addAll(List.of("--tls-port", String.valueOf(port()), "--tls-auth-clients", "no"));
            line.addAll(List.of("--tls-cert-file", file("server.crt"), "--tls-key-file", file("server.key")));
            line.addAll(List.of("--tls-ca-cert-file", file("ca.crt")));
        }
        line.addAll(arguments);
        return line;
    }

    @Override
    String readyMessage() {
        return readyWhileLoading ? "Loading RDB" : "Ready to accept connections";
    }
}
