package dev.millpond.jdbc;

import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Properties;
import java.util.TreeMap;

/** Applies the entries of a properties file, and reports all of its faults at once, each with its line. */
final class PropertiesFile {
    private static final System.Logger LOG = System.getLogger("dev.millpond.jdbc");

    private final HikariSettings settings;
    private final String source;
    private final List<String> faults = new ArrayList<>();

    PropertiesFile(MillpondConfig config, String source) {
        this.settings = new HikariSettings(config, warning -> LOG.log(Level.WARNING, warning));
        this.source = source;
    }

    void load(Properties properties) {
        var entries = new TreeMap<String, Object>();
        properties.stringPropertyNames().forEach(name -> entries.put(name, properties.getProperty(name)));
        properties.forEach((name, value) -> entries.put(name.toString(), value));
        entries.forEach((name, value) -> set("", name, value));
        finish();
    }

    void load(Path file, Charset charset) {
        try {
            load(Files.readAllBytes(file), charset);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + file.toAbsolutePath() + ": " + e, e);
        }
    }

    void loadFileOrResource() {
        if (Files.isRegularFile(Path.of(source))) {
            load(Path.of(source), StandardCharsets.UTF_8);
            return;
        }
        ClassLoader loader = Objects.requireNonNullElse(
                Thread.currentThread().getContextClassLoader(), ClassLoader.getSystemClassLoader());
        try (InputStream resource = loader.getResourceAsStream(source.replaceFirst("^/", ""))) {
            if (resource == null) {
                throw new IllegalArgumentException(source + " is neither a file nor a resource on the class path.");
            }
            load(resource.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + source + ": " + e, e);
        }
    }

    private void load(byte[] bytes, Charset charset) throws IOException {
        String text = new String(bytes, charset);
        if (text.startsWith("\uFEFF") || text.contains("\0")) {
            throw new IllegalArgumentException(source + " starts with a byte-order mark or holds NUL characters."
                    + " Save it as UTF-8 without a byte-order mark.");
        }
        List<String> lines = text.lines().toList();
        int next = 0;
        while (next < lines.size()) {
            int first = next++;
            if (!lines.get(first).matches("(?s)[ \t\f]*[#!].*")) {
                while (next < lines.size() && endsInEscape(lines.get(next - 1))) {
                    next++;
                }
                String where = "line " + (first + 1) + ": ";
                String line = String.join("\n", lines.subList(first, next));
                // The decoder puts this character in place of bytes that it cannot read. In a comment that is harmless.
                if (line.contains("\uFFFD")) {
                    faults.add(where + "this is not " + charset + " text. Save the file so, or pass its charset to load"
                            + " (HikariCP reads ISO-8859-1).");
                } else {
                    entry(where, line);
                }
            }
        }
        finish();
    }

    /** Spaces at the end of a line are invisible, so they count only when escaped. */
    private void entry(String where, String line) throws IOException {
        String stripped = line.stripTrailing();
        if (endsInEscape(stripped) && stripped.length() < line.length()) {
            stripped = line.substring(0, stripped.length() + 1);
        }
        var entry = new Properties();
        try {
            entry.load(new StringReader(stripped));
        } catch (IllegalArgumentException ignored) {
            faults.add(where + "\\u must be followed by four hex digits. Write a backslash as \\\\.");
        }
        for (String name : entry.stringPropertyNames()) {
            if (!line.contains("=") && !Binding.resemblesSetting(name)) {
                // Not quoted, since it may be the second half of a password.
                faults.add(where + "expected name=value, or a comment that starts with #.");
                continue;
            }
            if (!stripped.equals(line) && name.toLowerCase(Locale.ROOT).endsWith("password")) {
                LOG.log(
                        Level.WARNING,
                        source + ", " + where + "the spaces after " + name + " are left out."
                                + " If they are part of it, put a backslash before each.");
            }
            set(where, name, entry.getProperty(name));
        }
    }

    private static boolean endsInEscape(String line) {
        int start = line.length();
        while (start > 0 && line.charAt(start - 1) == '\\') {
            start--;
        }
        return (line.length() - start) % 2 == 1;
    }

    private void set(String where, String name, Object value) {
        try {
            settings.set(where.isEmpty() ? "" : source + ", " + where, name, value);
        } catch (IllegalArgumentException e) {
            faults.add(where + e.getMessage());
        }
    }

    private void finish() {
        settings.finish();
        if (!faults.isEmpty()) {
            throw new IllegalArgumentException("Cannot load " + source + ":\n  " + String.join("\n  ", faults));
        }
    }
}
