package dev.millpond.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ProcessBuilder.Redirect;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A server in a child process, with a loopback port and a temporary directory of its own. It keeps both through a
 * restart. Closing it, or the end of the JVM, kills the process and deletes the directory.
 */
public abstract class ServerProcess implements AutoCloseable {
    private static final Set<ServerProcess> unclosed = ConcurrentHashMap.newKeySet();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> unclosed.forEach(ServerProcess::close)));
    }

    private final String name;
    private final Path directory;
    private final int port = Host.freePort();
    private volatile @Nullable Process process;

    ServerProcess(String name) {
        this.name = name;
        this.directory = Host.giveToServer(Unchecked.call(() -> Files.createTempDirectory("millpond-" + name + "-")));
        unclosed.add(this);
    }

    /** The command that runs the server in the foreground. */
    abstract List<String> command();

    /** What the server prints once it takes connections. Unlike a probe, this cannot come from another process. */
    abstract String readyMessage();

    /** The signal that makes the server disconnect its clients and shut down in order. */
    String stopSignal() {
        return "TERM";
    }

    /** Always 127.0.0.1. */
    public final String host() {
        return Host.LOOPBACK;
    }

    public final int port() {
        return port;
    }

    public final InetSocketAddress address() {
        return Host.address(port);
    }

    public final Path directory() {
        return directory;
    }

    /** What the server has printed since it last started. */
    public final String log() {
        return new String(Unchecked.call(() -> Files.readAllBytes(directory.resolve("server.log"))), UTF_8);
    }

    public final boolean isRunning() {
        Process current = process;
        return current != null && current.isAlive();
    }

    /** Starts the server, after stopping it if it runs, and waits until it takes connections. */
    public final void restart() {
        stop();
        var builder = new ProcessBuilder(Host.unprivileged(command()))
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(Redirect.to(directory.resolve("server.log").toFile()));
        builder.environment().put("LC_ALL", "C"); // The ready message must not be translated.
        Process started = Unchecked.call(builder::start);
        process = started;
        Unchecked.await(name + " to start", () -> {
            if (!started.isAlive()) {
                throw new IllegalStateException(name + " exited with " + started.exitValue() + ":\n" + log());
            }
            return log().contains(readyMessage());
        });
    }

    /** Shuts the server down in order and waits for that. {@link #restart} brings it back with its data. */
    public final void stop() {
        Process current = process;
        if (current != null && current.isAlive()) {
            signal(current, stopSignal());
            Unchecked.await(name + " to stop", () -> !current.isAlive());
        }
    }

    /** Ends the server and its children at once, as a crash would. {@link #restart} brings it back. */
    public final void kill() {
        Process current = process;
        if (current != null && current.isAlive()) {
            crash(current);
            current.onExit().join();
        }
    }

    final void signal(Process server, String signal) {
        // The server may have ended by itself meanwhile.
        Host.run(directory, List.of("sh", "-c", "kill -" + signal + " " + server.pid() + " || true"));
    }

    void crash(Process server) {
        List<ProcessHandle> children = server.descendants().toList();
        server.destroyForcibly();
        children.forEach(ProcessHandle::destroyForcibly);
    }

    @Override
    public final synchronized void close() {
        if (unclosed.contains(this)) {
            kill();
            Host.delete(directory);
            unclosed.remove(this);
        }
    }

    @Override
    public String toString() {
        return name + " on " + host() + ":" + port;
    }

    /** Prepares and starts a new server, and leaves nothing behind if that fails. */
    final void launch(Unchecked.Action preparation) {
        try {
            Unchecked.perform(preparation);
            restart();
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Runs one of the server's tools as the server's user, and returns what it printed. */
    final String runTool(List<String> command) {
        return Host.run(directory, Host.unprivileged(command));
    }

    /** Writes a file into the directory that only the server's user can read. */
    final Path write(String fileName, String text) {
        return Host.giveToServer(Unchecked.call(() -> Files.setPosixFilePermissions(
                Files.writeString(directory.resolve(fileName), text), PosixFilePermissions.fromString("rw-------"))));
    }

    /** Copies ca.crt, server.crt and server.key into the directory. */
    final void installCertificates() {
        for (Path file : List.of(Tls.caCertificate(), Tls.serverCertificate(), Tls.serverKey())) {
            write(file.getFileName().toString(), Unchecked.call(() -> Files.readString(file)));
        }
    }

    final String file(String fileName) {
        return directory.resolve(fileName).toString();
    }
}
