package shop;

import dev.millpond.coroutine.Co;
import dev.millpond.lock.ProcessLocks;
import dev.millpond.net.Client;
import dev.millpond.net.Framing;
import dev.millpond.net.Server;
import java.nio.file.Path;
import java.util.List;

/** Uses the libraries that need Java 25. */
public final class Tools {
    public static void main(String[] args) throws Exception {
        Shop.expect("coroutines", List.of(2, 4), Co.map(List.of(1, 2), n -> 2 * n));
        try (var lock = ProcessLocks.mutex(Path.of("shop.lock"))) {
            Shop.expect("lock", true, lock.tryLock());
            lock.unlock();
        }
        Framing lines = Framing.delimiter("\n");
        try (var server = Server.builder()
                        .bind("127.0.0.1", 0)
                        .framing(lines)
                        .onReceive((connection, message) -> connection.sendFrame(message))
                        .start();
                var client =
                        Client.tcp("127.0.0.1", server.port()).framing(lines).connect()) {
            Shop.expect("server", "hello", client.request("hello"));
        }
    }
}
