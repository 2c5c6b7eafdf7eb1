import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;

/** Starts the servers, and runs the built consumer project on the class path and on the module path. */
void main(String[] args) throws Exception {
    String path = args[0];
    try (var postgres = PostgresServer.start();
            var redis = RedisServer.start()) {
        Files.writeString(Path.of("shop.properties"), """
                jdbcUrl=%s
                username=%s
                password=%s
                poolName=shop
                registerMbeans=true
                """.formatted(postgres.url(), postgres.user(), postgres.password()));
        for (List<String> launch : List.of(
                List.of("--enable-native-access=ALL-UNNAMED", "-cp", path, "shop.Shop"),
                List.of("--enable-native-access=dev.millpond.lock", "-p", path, "-m", "shop/shop.Shop"))) {
            var command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
            command.addAll(launch);
            command.addAll(List.of("shop.properties", redis.url()));
            if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) {
                throw new AssertionError("The consumer failed with " + launch.get(1));
            }
            IO.println("The consumer ran with " + launch.get(1));
        }
    }
}
