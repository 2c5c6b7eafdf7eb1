package dev.millpond.spring.boot4;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.jdbc.MillpondConfig;
import dev.millpond.jdbc.MillpondDataSource;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The IDE metadata is written by hand, so this keeps it in step with the setters. */
class MetadataTest {
    private static final String PREFIX = "spring.datasource.millpond.";

    @Test
    void listsEverySettingWithItsDefault() throws Exception {
        Path file = Path.of("src/main/resources/META-INF/spring-configuration-metadata.json");
        var withListedDefaults = new MillpondDataSource();
        List<String> listed = new ArrayList<>();
        for (JsonNode property : JsonMapper.shared().readTree(file).get("properties")) {
            String name = property.get("name").asString().replace(PREFIX, "");
            if (!name.endsWith("enabled") && !name.equals("meter-names")) {
                listed.add("set" + name.replace("-", ""));
                if (property.has("defaultValue")) {
                    withListedDefaults.set(name, property.get("defaultValue").asString());
                }
            }
        }
        // An alias, and two that take objects.
        listed.addAll(List.of("seturl", "setdatasource", "setcredentialsprovider"));
        List<Method> methods = Arrays.asList(MillpondConfig.class.getMethods());
        assertThat(methods.stream().filter(method -> method.getName().matches("set.+")))
                .map(method -> method.getName().toLowerCase(Locale.ROOT))
                .containsExactlyInAnyOrderElementsOf(listed);
        for (Method getter : methods) {
            if (getter.getName().matches("(get|is).+")) {
                assertThat(getter.invoke(withListedDefaults))
                        .as(getter.getName())
                        .isEqualTo(getter.invoke(new MillpondDataSource()));
            }
        }
    }
}
