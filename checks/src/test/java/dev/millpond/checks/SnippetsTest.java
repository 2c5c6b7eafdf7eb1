package dev.millpond.checks;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Compiles every Java block in the README and the docs. A block is a whole program, or statements, which may throw and
 * are given the imports below. The calls in their tables are compiled too.
 */
class SnippetsTest {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```java\\h*\\R(.*?)^ *```");
    private static final Pattern PROGRAM = Pattern.compile("(?m)^\\h*(import |void main\\(|public class )");
    private static final String IMPORTS = Stream.of("""
                    java.io java.net java.net.http java.nio java.nio.charset java.nio.file java.sql java.time java.util
                    java.util.concurrent java.util.concurrent.atomic java.util.concurrent.locks java.util.function
                    java.util.stream javax.net.ssl javax.sql dev.millpond.coroutine dev.millpond.jdbc dev.millpond.lock
                    dev.millpond.micrometer dev.millpond.net dev.millpond.pool dev.millpond.redis redis.clients.jedis
                    redis.clients.jedis.params io.micrometer.core.instrument io.micrometer.core.instrument.simple
                    """.split("\\s+"))
            .map(name -> "import " + name + ".*; ")
            .collect(joining("", "", "import java.sql.Connection; import org.postgresql.PGConnection; "));

    @TempDir
    Path classes;

    /** The text of each page, by its file's name. */
    private static Map<String, String> pages() throws IOException {
        var pages = new TreeMap<String, String>();
        try (Stream<Path> top = Files.list(Path.of(".."));
                Stream<Path> docs = Files.walk(Path.of("../docs"))) {
            for (Path page : Stream.concat(top, docs)
                    .filter(file -> file.toString().endsWith(".md"))
                    .toList()) {
                pages.put(page.getFileName().toString(), Files.readString(page));
            }
        }
        return pages;
    }

    @Test
    void everyBlockCompiles() throws IOException {
        var snippets = new ArrayList<Snippet>();
        pages().forEach((page, text) -> snippets.addAll(snippets(page, text)));
        assertThat(snippets).hasSizeGreaterThan(10);
        assertThat(errors(snippets)).isEmpty();
    }

    @Test
    void everyCallInATableCompiles() throws IOException {
        var calls = new ArrayList<TableCalls.Call>();
        pages().forEach((page, text) -> calls.addAll(TableCalls.in(page, text)));
        assertThat(calls).hasSizeGreaterThan(100);
        assertThat(broken(calls)).isEmpty();
    }

    @Test
    void aBrokenCallInATableIsReportedWithItsPageAndLine() {
        String page = """
                | Swoole | Millpond |
                |---|---|
                | `getCid()` | `Co.current().id()`, `Co.current().orElseThrow().id()` |
                | | `Co.go`, `Co.spawn`, `Co.go(body)`, `workers(n)`, `threads(n)`, `server.port(1)` |
                """;
        assertThat(broken(TableCalls.in("from-swoole.md", page)))
                .containsExactly(
                        "from-swoole.md:3: Co.current().id()",
                        "from-swoole.md:4: Co.spawn",
                        "from-swoole.md:4: threads(n)",
                        "from-swoole.md:4: server.port(1)");
    }

    @Test
    void aBrokenBlockIsReportedWithItsPageAndLine() {
        String page = "Text\n```java\nint a = 1;\nCo.missing();\n```\n```java\nvoid main() {}\n```\n";
        assertThat(errors(snippets("page.md", page))).singleElement().asString().startsWith("page.md:4: ");
    }

    private static List<Snippet> snippets(String page, String text) {
        return BLOCK.matcher(text)
                .results()
                .map(block -> new Snippet(
                        page, text.substring(0, block.start(1)).lines().count(), block.group(1)))
                .toList();
    }

    /** Each reading is one line of one file. A placeholder may fit several overloads, which is no mistake. */
    private List<String> broken(List<TableCalls.Call> calls) {
        var source = new StringBuilder(IMPORTS);
        List<String> readings = calls.stream()
                .flatMap(call -> call.readings().stream())
                .distinct()
                .toList();
        for (int i = 0; i < readings.size(); i++) {
            source.append("class Reading" + i + " { " + readings.get(i) + " }\n");
        }
        Set<String> failed = compile(List.of(new Snippet("tables", 0, source.toString())))
                .filter(error -> !error.getCode().equals("compiler.err.ref.ambiguous"))
                .map(error -> readings.get((int) error.getLineNumber() - 1))
                .collect(toSet());
        return calls.stream()
                .filter(call -> failed.containsAll(call.readings()))
                .map(TableCalls.Call::place)
                .toList();
    }

    private Stream<Diagnostic<? extends JavaFileObject>> compile(List<Snippet> snippets) {
        var diagnostics = new DiagnosticCollector<JavaFileObject>();
        List<String> options = List.of("-proc:none", "-Xmaxerrs", "100000", "-d", classes.toString());
        ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, diagnostics, options, null, snippets)
                .call();
        return diagnostics.getDiagnostics().stream().filter(found -> found.getKind() == Diagnostic.Kind.ERROR);
    }

    private List<String> errors(List<Snippet> snippets) {
        return compile(snippets)
                .map(found -> (found.getSource() instanceof Snippet snippet
                                ? snippet.page + ":" + (snippet.linesBefore + found.getLineNumber()) + ": "
                                : "")
                        + found.getMessage(Locale.ROOT))
                .toList();
    }

    private static final class Snippet extends SimpleJavaFileObject {
        final String page;
        final long linesBefore;
        private final String code;

        Snippet(String page, long linesBefore, String code) {
            super(URI.create("snippet:/" + page.replaceAll("\\W", "_") + linesBefore + ".java"), Kind.SOURCE);
            this.page = page;
            this.linesBefore = linesBefore;
            this.code = code;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreEncodingErrors) {
            return PROGRAM.matcher(code).find() ? code : IMPORTS + "void main() throws Exception { " + code + "}";
        }

        /** A program's public class may have any name. */
        @Override
        public boolean isNameCompatible(String simpleName, Kind kind) {
            return !simpleName.endsWith("-info");
        }
    }
}
