import dev.millpond.testkit.PostgresServer;
import dev.millpond.testkit.RedisServer;

/**
 * Starts the servers, and runs the built consumer project on the class path and on the module path. The arguments are
 * its path and the launcher of a Java 21, which gets only the libraries that are built for it.
 */
void main(String[] args) throws Exception {
    String path = args[0];
    String java25 = System.getProperty("java.home") + "/bin/java";
    String pathOn21 = Arrays.stream(path.split(":"))
            .filter(entry -> !entry.matches(".*/millpond-(coroutine|lock|net)-[^/]*jar"))
            .collect(Collectors.joining(":"));
    try (var postgres = PostgresServer.start();
            var redis = RedisServer.start()) {
        // The times are generous, since Java 21 may run under an emulator.
        Files.writeString(Path.of("shop.properties"), """
                jdbcUrl=%s
                username=%s
                password=%s
                poolName=shop
                registerMbeans=true
                connectionTimeout=5m
                validationTimeout=1m
                """.formatted(postgres.url(), postgres.user(), postgres.password()));
        for (String option : List.of("-cp", "-p")) {
            run("Java 25", java25, option, path, "Shop", "shop.properties", redis.url());
            run("Java 25", java25, option, path, "Tools");
            run("Java 21", args[1], option, pathOn21, "Shop", "shop.properties", redis.url());
        }
    }
}

void run(String version, String java, String option, String path, String program, String... arguments) throws Exception {
    boolean modular = option.equals("-p");
    var command = new ArrayList<>(List.of(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", option, path));
    if (program.equals("Tools")) {
        command.add("--enable-native-access=" + (modular ? "dev.millpond.lock" : "ALL-UNNAMED"));
        command.addAll(modular ? List.of("--add-modules", "dev.millpond.lock,dev.millpond.net") : List.of());
    }
    command.addAll(modular ? List.of("-m", "shop/shop." + program) : List.of("shop." + program));
    command.addAll(List.of(arguments));
    String what = program + " on " + version + " with " + option;
    Process process = new ProcessBuilder(command).inheritIO().start();
    if (!process.waitFor(Duration.ofMinutes(10)) || process.exitValue() != 0) {
        process.destroyForcibly();
        throw new AssertionError(what + " failed or hung");
    }
    IO.println(what + " ran.");
}
