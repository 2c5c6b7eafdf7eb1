package dev.millpond.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.millpond.jdbc.MillpondDataSource;
import dev.millpond.testkit.RedisServer;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.aot.AotDetector;
import org.springframework.aot.generate.DefaultGenerationContext;
import org.springframework.aot.generate.FileSystemGeneratedFiles;
import org.springframework.aot.generate.GeneratedFiles;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.aot.AotApplicationContextInitializer;
import org.springframework.context.aot.ApplicationContextAotGenerator;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.SpringProperties;
import org.springframework.javapoet.ClassName;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.util.ClassUtils;

/** Spring AOT chooses the beans in the build, and runs generated code in place of the configuration classes. */
class AheadOfTimeTest {
    @AutoClose
    private final Logged logged = new Logged();

    @TempDir
    private Path output;

    @Test
    void runsOnMillpondWithTheSettingsOfTheRunAndWarnsOfALateSwitch() throws Exception {
        String built = build("On", "spring.datasource.hikari.maximum-pool-size=3");
        try (var server = RedisServer.start();
                var context = run(
                        built,
                        "spring.datasource.hikari.maximum-pool-size=7",
                        "spring.datasource.millpond.enabled=false",
                        "spring.data.redis.millpond.enabled=false",
                        "spring.data.redis.timeout=30s",
                        "spring.data.redis.host=" + server.host(),
                        "spring.data.redis.port=" + server.port())) {
            var pool = context.getBean(MillpondDataSource.class);
            assertThat(pool.getMaximumPoolSize()).isEqualTo(7);
            assertThat(new JdbcTemplate(pool).queryForObject("SELECT 1", Integer.class))
                    .isEqualTo(1);
            assertThat(TestRedis.usesMillpond(context)).isEqualTo(TestRedis.ON_BOOT_4);
        }
        assertThat(logged.warnings())
                .hasSize(TestRedis.ON_BOOT_4 ? 2 : 1)
                .allMatch(warning -> warning.contains("millpond.enabled=false is ignored"));
        assertThat(logged.leftAlone())
                .hasSize(TestRedis.ON_BOOT_4 ? 0 : 1)
                .allMatch(line -> line.contains("enabled is false"));
    }

    @Test
    void saysSoWhenTheBuildLeftThePoolAlone() throws Exception {
        try (var context = run(build("Off", "spring.datasource.millpond.enabled=false"))) {
            assertThat(context.getBean(DataSource.class)).isInstanceOf(HikariDataSource.class);
        }
        assertThat(logged.leftAlone()).anyMatch(line -> line.contains("(HikariDataSource) alone: Spring AOT chose it"));
    }

    /** Returns the name of the generated initializer. */
    private String build(String feature, String setting) throws IOException, ReflectiveOperationException {
        // Spring 7.1 renamed the class.
        Class<?> namer = ClassUtils.forName(
                "org.springframework.aot.generate." + (TestRedis.ON_BOOT_4 ? "NameGenerator" : "ClassNameGenerator"),
                null);
        Object names = namer.getConstructor(ClassName.class, String.class)
                .newInstance(ClassName.get(AheadOfTimeTest.class), feature);
        var generation = DefaultGenerationContext.class
                .getConstructor(namer, GeneratedFiles.class)
                .newInstance(names, new FileSystemGeneratedFiles(output));
        ClassName initializer;
        try (var context = new AnnotationConfigApplicationContext()) {
            TestPropertyValues.of(setting, "spring.data.redis.client-type=jedis")
                    .applyTo(context);
            context.register(
                    MillpondDataSourceAutoConfiguration.class,
                    ClassUtils.forName(BootJdbc.find(null).orElseThrow().autoConfiguration(), null),
                    ClassUtils.forName(TestRedis.AUTO_CONFIGURATION, null),
                    MillpondRedisAutoConfiguration.class,
                    MillpondMetricsAutoConfiguration.class);
            initializer = new ApplicationContextAotGenerator().processAheadOfTime(context, generation);
        }
        generation.writeGeneratedContent();
        compileAndLoad();
        return initializer.reflectionName();
    }

    /** The generated code calls package-private members, so each class has to join the one that it is named after. */
    private void compileAndLoad() throws IOException, ReflectiveOperationException {
        Path classes = output.resolve("compiled");
        var arguments = new ArrayList<>(List.of("-proc:none", "-d", classes.toString()));
        filesIn(output.resolve("sources")).forEach(source -> arguments.add(source.toString()));
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)))
                .isZero();
        for (Path file : filesIn(classes)) {
            String host = classes.relativize(file)
                    .toString()
                    .replaceAll("[/\\\\]", ".")
                    .replaceFirst("__.*", "");
            MethodHandles.privateLookupIn(ClassUtils.forName(host, null), MethodHandles.lookup())
                    .defineClass(Files.readAllBytes(file));
        }
    }

    private static List<Path> filesIn(Path folder) throws IOException {
        try (var files = Files.walk(folder)) {
            return files.filter(Files::isRegularFile).toList();
        }
    }

    private static GenericApplicationContext run(String initializer, String... settings) {
        var context = new GenericApplicationContext();
        TestPropertyValues.of(settings).applyTo(context);
        SpringProperties.setFlag(AotDetector.AOT_ENABLED);
        try {
            AotApplicationContextInitializer.forInitializerClasses(initializer).initialize(context);
            context.refresh();
            return context;
        } finally {
            SpringProperties.setProperty(AotDetector.AOT_ENABLED, null);
        }
    }
}
