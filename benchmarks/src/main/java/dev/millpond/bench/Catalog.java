package dev.millpond.bench;

import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Finds the suites in this jar. */
final class Catalog {
    private Catalog() {}

    /** A benchmark, and the suite in which another JVM finds it again. */
    record Entry(String suite, Benchmark benchmark) {}

    static Path jar() {
        try {
            return Path.of(Catalog.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
        } catch (URISyntaxException e) {
            throw new IllegalStateException(e);
        }
    }

    static List<Entry> all() throws IOException, ReflectiveOperationException {
        Map<String, Entry> entries = new LinkedHashMap<>();
        for (String suite : suites()) {
            for (Benchmark benchmark : benchmarksOf(suite)) {
                if (entries.put(benchmark.name(), new Entry(suite, benchmark)) != null) {
                    throw new IllegalStateException("Two benchmarks are named " + benchmark.name());
                }
            }
        }
        return List.copyOf(entries.values());
    }

    static List<Benchmark> benchmarksOf(String suite) throws ReflectiveOperationException {
        return Class.forName(suite)
                .asSubclass(Suite.class)
                .getConstructor()
                .newInstance()
                .benchmarks();
    }

    private static List<String> suites() throws IOException {
        try (var jar = new JarFile(jar().toFile())) {
            return jar.stream()
                    .map(JarEntry::getName)
                    .filter(name -> name.matches(".*/\\w+Suite\\.class"))
                    .map(name -> name.replace(".class", "").replace('/', '.'))
                    .sorted()
                    .toList();
        }
    }
}
