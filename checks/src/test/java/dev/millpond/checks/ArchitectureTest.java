package dev.millpond.checks;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathConstants;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.w3c.dom.NodeList;

class ArchitectureTest {
    private static final Path ROOT = Path.of("..");

    /** What each library brings to its user. */
    private static final Map<String, List<String>> ARROWS = Map.of(
            "pool", List.of(),
            "coroutine", List.of(),
            "lock", List.of(),
            "jdbc", List.of("millpond-pool"),
            "redis", List.of("millpond-pool", "jedis"),
            "net", List.of("millpond-pool", "millpond-coroutine", "netty-handler"),
            "micrometer", List.of("millpond-pool", "micrometer-core"),
            "spring-boot-starter", List.of("millpond-jdbc", "millpond-redis", "millpond-micrometer"));

    private static final String PASSED_ON =
            "/project/dependencies/dependency[not(scope='test' or scope='provided' or optional='true')]/artifactId";

    @Test
    void librariesDependOnlyOnWhatIsBelowThem() throws Exception {
        assertThat(pom("", PASSED_ON)).isEmpty();
        for (var arrows : ARROWS.entrySet()) {
            assertThat(pom("millpond-" + arrows.getKey(), PASSED_ON))
                    .as(arrows.getKey())
                    .containsExactlyInAnyOrderElementsOf(arrows.getValue());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"pool", "coroutine", "lock", "jdbc", "redis", "net", "micrometer"})
    void aModuleExportsOnePackageAndReadsOnlyAlongItsArrows(String name) {
        ModuleDescriptor module = ModuleFinder.of(ROOT.resolve("millpond-" + name + "/target/classes"))
                .find("dev.millpond." + name)
                .orElseThrow()
                .descriptor();
        assertThat(module.exports())
                .filteredOn(exported -> !exported.isQualified())
                .map(ModuleDescriptor.Exports::source)
                .containsExactly(module.name());
        assertThat(module.requires().stream()
                        .map(required -> required.name().replace("dev.millpond.", "millpond-"))
                        .filter(required -> required.startsWith("millpond-")))
                .isSubsetOf(ARROWS.get(name));
    }

    /** The JVM remembers a failure to link one, so a moment with a full heap would break that message for good. */
    @ParameterizedTest
    @ValueSource(strings = {"pool", "coroutine", "lock", "jdbc", "redis", "net"})
    void noConcatenationIsLinkedAtRunTime(String name) throws IOException {
        try (var files = Files.walk(ROOT.resolve("millpond-" + name + "/target/classes"))) {
            List<Path> classes =
                    files.filter(file -> file.toString().endsWith(".class")).toList();
            assertThat(classes).isNotEmpty();
            for (Path file : classes) {
                assertThat(Files.readString(file, ISO_8859_1).contains("StringConcatFactory"))
                        .as(file.toString())
                        .isFalse();
            }
        }
    }

    @Test
    void everyModuleIsEitherDescribedAndInTheBomOrNeverPublished() throws Exception {
        List<String> bom = pom("millpond-bom", "//dependencyManagement//artifactId");
        for (String module : pom("", "/project/modules/module")) {
            assertThat(pom(module, "/project/name | /project/description"))
                    .as(module)
                    .hasSize(2);
            if (!module.startsWith("millpond-")) {
                assertThat(pom(module, "//maven.deploy.skip")).as(module).containsExactly("true");
            } else if (!module.equals("millpond-bom")) {
                assertThat(bom).contains(module);
                assertThat(module.substring("millpond-".length()))
                        .matches(name -> name.equals("cli") || ARROWS.containsKey(name), "has its arrows stated");
            }
        }
    }

    @Test
    void jdbcPackagesUseOnlyThoseBelowThem() throws Exception {
        List<String> layers = List.of("sql", "socket", "driver", "session", "lane", "route", "handle");
        Path internal = ROOT.resolve("millpond-jdbc/src/main/java/dev/millpond/jdbc/internal");
        Pattern use = Pattern.compile("dev\\.millpond\\.jdbc\\.(?:internal\\.(\\w+)|(Millpond\\w+))");
        try (var files = Files.walk(internal)) {
            List<Path> sources = files.filter(Files::isRegularFile).toList();
            assertThat(sources).isNotEmpty();
            for (Path source : sources) {
                int layer = layers.indexOf(source.getParent().getFileName().toString());
                assertThat(layer).as("the layer of %s", source).isNotNegative();
                use.matcher(Files.readString(source)).results().forEach(used -> {
                    // The settings can change at any time, so internals get an immutable copy.
                    assertThat(used.group(2)).as("what %s uses", source).isNull();
                    assertThat(layers.subList(0, layer + 1))
                            .as("what %s may use", source)
                            .contains(used.group(1));
                });
            }
        }
    }

    private static List<String> pom(String module, String path) throws Exception {
        try (var in = Files.newInputStream(ROOT.resolve(module).resolve("pom.xml"))) {
            var pom = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(in);
            var nodes = (NodeList) XPathFactory.newInstance().newXPath().evaluate(path, pom, XPathConstants.NODESET);
            return IntStream.range(0, nodes.getLength())
                    .mapToObj(i -> nodes.item(i).getTextContent())
                    .toList();
        }
    }
}
