package dev.millpond.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.security.auth.module.UnixSystem;
import java.io.File;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/** What the kit needs from the machine: programs, ports, files and a user that servers agree to run as. */
final class Host {
    static final String LOOPBACK = "127.0.0.1";

    /** A directory of servers to use in place of the machine's, as {@code ./dev matrix} makes them. */
    static final Optional<Path> OTHER_SERVERS =
            Optional.ofNullable(System.getenv("MILLPOND_SERVERS")).map(Path::of);

    private static final boolean ROOT = new UnixSystem().getUid() == 0;
    private static final int NOBODY = 65_534;
    private static final Set<Integer> portsGivenOut = ConcurrentHashMap.newKeySet();

    private Host() {}

    /** Finds a program among the other servers, in the given directories, on the path or in /usr/sbin. */
    static String program(String name, String debianPackage, Path... directories) {
        String path = System.getenv().getOrDefault("PATH", "") + File.pathSeparator + "/usr/sbin";
        return Stream.concat(
                        Stream.concat(OTHER_SERVERS.stream(), Stream.of(directories)),
                        Stream.of(path.split(File.pathSeparator)).map(Path::of))
                .map(directory -> directory.resolve(name))
                .filter(Files::isExecutable)
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(
                        name + " is not installed. On Debian or Ubuntu, run: sudo apt-get install " + debianPackage))
                .toString();
    }

    static InetSocketAddress address(int port) {
        return new InetSocketAddress(Unchecked.call(() -> InetAddress.getAllByName(LOOPBACK)[0]), port);
    }

    /** Picks below the ephemeral range, so that no outgoing connection takes the port while its server restarts. */
    static int freePort() {
        while (true) {
            int port = ThreadLocalRandom.current().nextInt(10_000, 32_000);
            if (portsGivenOut.add(port) && Unchecked.call(() -> canBind(port))) {
                return port;
            }
        }
    }

    private static boolean canBind(int port) throws IOException {
        try {
            new ServerSocket(port, 1, address(port).getAddress()).close();
            return true;
        } catch (BindException taken) {
            return false;
        }
    }

    /** PostgreSQL and PgBouncer refuse to run as root, so under root every server runs as nobody. */
    static List<String> unprivileged(List<String> command) {
        if (!ROOT) {
            return command;
        }
        var prefix =
                Stream.of(program("setpriv", "util-linux"), "--reuid=" + NOBODY, "--regid=" + NOBODY, "--clear-groups");
        return Stream.concat(prefix, command.stream()).toList();
    }

    /** Makes a file belong to the user that {@link #unprivileged} commands run as. */
    static Path giveToServer(Path path) {
        return ROOT ? Unchecked.call(() -> Files.setAttribute(path, "unix:uid", NOBODY)) : path;
    }

    /** Runs a command to its end, and returns what it printed. */
    static String run(Path directory, List<String> command) {
        return Unchecked.call(() -> {
            Process process = new ProcessBuilder(command)
                    .directory(directory.toFile())
                    .redirectErrorStream(true)
                    .start();
            process.getOutputStream().close();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            if (process.waitFor() != 0) {
                throw new IllegalStateException(command + " exited with " + process.exitValue() + ":\n" + output);
            }
            return output;
        });
    }

    static void delete(Path directory) {
        Unchecked.perform(() -> {
            try (Stream<Path> paths = Files.walk(directory)) {
                for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                    Files.deleteIfExists(path);
                }
            }
        });
    }
}
