package dev.millpond.jdbc.internal.sql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.testkit.MariaDbServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class VocabularyTest {
    /** The second is for a name that is also a keyword. */
    private static final Set<Integer> NO_SUCH_FUNCTION = Set.of(1305, 1630);

    @Test
    void aFunctionThatIsNeverLookedUpOnMysqlIsTheServersOwn() throws SQLException {
        MariaDbServer server = MariaDbServer.shared();
        var missing = new ArrayList<String>();
        try (Connection connection = DriverManager.getConnection(server.url(), server.user(), server.password());
                Statement statement = connection.createStatement()) {
            for (Set<String> names :
                    List.of(Vocabulary.COMMON_FUNCTIONS, Vocabulary.MYSQL_FUNCTIONS, Set.of("no_such_function"))) {
                for (String name : names) {
                    try {
                        statement.execute("SELECT " + name + "(1) FROM DUAL WHERE FALSE");
                    } catch (SQLException e) {
                        // A name that only the grammar knows, where it belongs in FROM.
                        if (NO_SUCH_FUNCTION.contains(e.getErrorCode()) && !name.equals("json_table")) {
                            missing.add(name);
                        }
                    }
                }
            }
        }
        assertThat(missing).containsExactly("no_such_function");
    }
}
