package dev.millpond.jdbc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import com.zaxxer.hikari.HikariConfig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadFactory;
import java.util.logging.Logger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigurationFileTest {
    private static final String FILE = """
            # The shop's database \\
            jdbcUrl=jdbc:h2:mem:configured
            username = shop
            password: pässwörd€#1

              maximumPoolSize=3
            ! Times
            connectionTimeout=30s
            maxLifetime=600000
            autoCommit=false
            sessionReset=always
            connectionInitSql=SET @a = \\
                1
            dataSource.LOCK_TIMEOUT=250
            """;

    @TempDir
    Path directory;

    @AutoClose
    final MillpondDataSource db = new MillpondDataSource();

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n", "\r", " \t\r\n"})
    void loadsAFileWhateverEndsItsLines(String ending) throws IOException {
        db.load(file(FILE.replaceAll("(?<!\\\\)\n", ending)));

        assertThat(db.getJdbcUrl()).isEqualTo("jdbc:h2:mem:configured");
        assertThat(db.getUsername()).isEqualTo("shop");
        assertThat(db.getPassword()).isEqualTo("pässwörd€#1");
        assertThat(db.getMaximumPoolSize()).isEqualTo(3);
        assertThat(db.getConnectionTimeout()).isEqualTo(30_000);
        assertThat(db.getMaxLifetime()).isEqualTo(600_000);
        assertThat(db.isAutoCommit()).isFalse();
        assertThat(db.getSessionReset()).isEqualTo(SessionReset.ALWAYS);
        assertThat(db.getConnectionInitSql()).isEqualTo("SET @a = 1");
        assertThat(db.getDataSourceProperties()).containsOnly(entry("LOCK_TIMEOUT", "250"));
    }

    @Test
    void logsInWithWhatTheFileSaysAndThenRefusesChanges() throws Exception {
        try (Connection owner = DriverManager.getConnection("jdbc:h2:mem:configured", "shop", "pässwörd€#1");
                var built = MillpondDataSource.builder().load(file(FILE)).build()) {
            assertThat(built.readOne("SELECT LOCK_TIMEOUT() + @a", row -> row.getInt(1)))
                    .contains(251);
            assertThat(owner.isValid(1)).isTrue();
            assertThatIllegalStateException().isThrownBy(() -> built.set("schema", "other"));
        }
    }

    @Test
    void keepsEscapedSpacesAndLetters() throws IOException {
        db.load(file("password=\\u00e4 b\\  \ndataSource.sslpassword=c\\\\ \n"));
        assertThat(db.getPassword()).isEqualTo("ä b ");
        assertThat(db.getDataSourceProperties()).containsEntry("sslpassword", "c\\");
    }

    @Test
    void loadsPropertiesWithDefaultsAndObjects() {
        var defaults = new Properties();
        defaults.setProperty("poolName", "shop ");
        defaults.setProperty("minimumIdle", "9");
        var properties = new Properties(defaults);
        properties.put("minimumIdle", 2);
        properties.put("idleTimeout", Duration.ofMinutes(1));
        properties.put("password", " secret ");
        properties.put("data-source-properties.a.b-c", 7);
        db.load(properties);

        assertThat(db.getPoolName()).isEqualTo("shop");
        assertThat(db.getMinimumIdle()).isEqualTo(2);
        assertThat(db.getIdleTimeout()).isEqualTo(60_000);
        assertThat(db.getPassword()).isEqualTo(" secret ");
        assertThat(db.getDataSourceProperties()).containsOnly(entry("a.b-c", 7));
    }

    @ParameterizedTest
    @CsvSource({"250,250", "250ms,250", "30 s,30000", "2M,120000", "1h,3600000", "1d,86400000", "PT1.5S,1500"})
    void readsTimes(String text, long millis) {
        db.set("keepalive-time", text);
        assertThat(db.getKeepaliveTime()).isEqualTo(millis);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            maxPoolSize=5                  | Did you mean maximumPoolSize?
            minIdle=5                      | Did you mean minimumIdle?
            user=shop                      | Did you mean username?
            pool.idleTimeout=5             | Did you mean idleTimeout?
            hikari.idleTimeout=soon        | hikari.idleTimeout: idleTimeout is "soon"
            cachePrepStmts=true            | write dataSource.cachePrepStmts.
            dataSource.=1                  | lacks the name of a driver property
            dataSource=org.Some            | use dataSourceClassName
            metricRegistry=java:comp/m     | metricRegistry is a HikariCP setting that Millpond cannot honour
            exceptionOverrideClassName=a.B | exceptionOverrideClassName is a HikariCP setting
            pipelining=yes                 | pipelining is "yes", but must be one of [true, false]
            connectionTimeout=1,000        | must be milliseconds
            connectionTimeout=999999999999d| must be milliseconds
            maximumPoolSize=5 # five       | must be a whole number
            maximumPoolSize=               | must be a whole number
            maximumPoolSize=0              | must be at least 1
            unixSocket=C:\\users           | four hex digits
            """)
    void namesTheLineAndTheCause(String line, String cause) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> db.load(file("# One fault\n" + line)))
                .withMessageContaining("line 2: ")
                .withMessageContaining(cause);
    }

    @Test
    void reportsEveryFaultAndNoPassword() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> db.load(file("pasword=s3cret\npassword=\ns3cret\nminimumIdle=1\\\npassword=s3cret")))
                .withMessageContainingAll("line 1: pasword", "line 3: expected name=value", "line 4: minimumIdle")
                .withMessageNotContaining("s3cret");
    }

    @ParameterizedTest
    @CsvSource({"GBK,连接池的設定\u4e57", "ISO-8859-1,Größe à", "Shift_JIS,設定表"})
    void aCommentMayBeInAnyEncoding(String charset, String comment) throws IOException {
        String text = "# " + comment + "\nmaximumPoolSize=3\n  ! " + comment + "\npoolName=shop";
        db.load(Files.writeString(directory.resolve("local"), text, Charset.forName(charset)));

        assertThat(db.getMaximumPoolSize()).isEqualTo(3);
        assertThat(db.getPoolName()).isEqualTo("shop");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            minimumIdle=20                                   | 1
            minimumIdle=20 maximumPoolSize=30                | 0
            maxLifetime=-1                                   | 1
            maxLifetime=60                                   | 1
            maxLifetime=0 leakDetectionThreshold=1d          | 0
            keepaliveTime=5s                                 | 1
            leakDetectionThreshold=-1                        | 1
            leakDetectionThreshold=61s maxLifetime=60s keepaliveTime=0 | 1
            idleTimeout=600 minimumIdle=0                    | 1
            idleTimeout=30m minimumIdle=0                    | 1
            autoCommit=yes                                   | 1
            threadFactory=dev.millpond.jdbc.ConfigurationFileTest$Threads | 1
            """)
    void aFileMeansWhatItMeansToHikariWithOneWarning(String lines, int expected) throws IOException {
        Path file = file("# Ours\n" + lines.replace(' ', '\n') + "\njdbcUrl=jdbc:h2:mem:same");
        var hikari = new HikariConfig(file.toString());
        hikari.validate();
        List<String> warnings = new CopyOnWriteArrayList<>();
        Logger log = Logger.getLogger("dev.millpond.jdbc");
        log.setFilter(
                record -> !(record.getMessage().startsWith(file.toString()) && warnings.add(record.getMessage())));
        try {
            db.load(file);
        } finally {
            log.setFilter(null);
        }

        db.validate();
        assertThat(db.getMaxLifetime()).isEqualTo(hikari.getMaxLifetime());
        assertThat(db.getKeepaliveTime()).isEqualTo(hikari.getKeepaliveTime());
        assertThat(db.getLeakDetectionThreshold()).isEqualTo(Math.max(0, hikari.getLeakDetectionThreshold()));
        assertThat(db.getIdleTimeout()).isEqualTo(hikari.getIdleTimeout());
        assertThat(db.getMinimumIdle()).isEqualTo(hikari.getMinimumIdle());
        assertThat(db.isAutoCommit()).isEqualTo(hikari.isAutoCommit());
        assertThat(warnings)
                .hasSize(expected)
                .allMatch(warning -> warning.contains("line 2: " + lines.split("=", 2)[0] + " "));
    }

    public static class Threads implements ThreadFactory {
        @Override
        public Thread newThread(Runnable task) {
            return new Thread(task);
        }
    }

    @Test
    void settingOneValueStaysStrict() {
        db.set("maxLifetime", "10s");
        assertThat(db.getMaxLifetime()).isEqualTo(10_000);
        for (String name : List.of("maxLifetime", "readOnly", "threadFactory")) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> db.set(name, "-1"))
                    .withMessageContaining(name);
        }
    }

    @Test
    void namesAWrongEncodingAndTakesTheRightOne() throws IOException {
        Path latin = Files.writeString(directory.resolve("latin"), "password=ä", ISO_8859_1);
        Path wide = Files.writeString(directory.resolve("wide"), "password=a", UTF_16LE);
        assertThatThrownBy(() -> db.load(latin)).hasMessageContaining("line 1: this is not UTF-8");
        assertThat(db.getPassword()).isNull();
        assertThatThrownBy(() -> db.load(wide)).hasMessageContaining("Save it as UTF-8");
        assertThatThrownBy(() -> db.load(file("\uFEFF" + FILE))).hasMessageContaining("byte-order mark");
        db.load(latin, ISO_8859_1);
        assertThat(db.getPassword()).isEqualTo("ä");
    }

    @Test
    void findsAFileOrAResourceByName() throws IOException {
        db.load(file("poolName=file").toString());
        assertThat(db.getPoolName()).isEqualTo("file");

        file("poolName=resource");
        ClassLoader before = Thread.currentThread().getContextClassLoader();
        try (var loader = new URLClassLoader(new URL[] {directory.toUri().toURL()})) {
            Thread.currentThread().setContextClassLoader(loader);
            db.load("/hikari.properties");
        } finally {
            Thread.currentThread().setContextClassLoader(before);
        }
        assertThat(db.getPoolName()).isEqualTo("resource");

        assertThatThrownBy(() -> db.load("/hikari.properties")).hasMessageContaining("neither a file nor a resource");
        assertThatThrownBy(() -> db.load(directory.resolve("absent")))
                .isInstanceOf(UncheckedIOException.class)
                .hasMessageContaining("absent");
    }

    private Path file(String text) throws IOException {
        return Files.writeString(directory.resolve("hikari.properties"), text);
    }
}
