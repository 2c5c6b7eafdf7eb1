package dev.millpond.bench.read;

import dev.millpond.bench.Operation;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The read workloads. Every query's first column is a number that the caller checks. */
enum Queries {
    SUM {
        @Override
        void run(Client client, ThreadLocalRandom random) throws Exception {
            int a = random.nextInt(1_000_000);
            int b = random.nextInt(1_000_000);
            expect(client.read("SELECT ? + ?", a, b), a + b, 1);
        }
    },
    LOOKUP {
        @Override
        void run(Client client, ThreadLocalRandom random) throws Exception {
            int id = random.nextInt(ROWS);
            expect(client.read("SELECT id, name, code FROM read_0 WHERE id = ?", id), id, 1);
        }
    },
    MIX {
        @Override
        void run(Client client, ThreadLocalRandom random) throws Exception {
            int id = random.nextInt(ROWS - 2);
            int shape = random.nextInt(SHAPES.size());
            String sql = MIXED.get(random.nextInt(TABLES) * SHAPES.size() + shape);
            switch (shape) {
                case 0 -> expect(client.read(sql, id), id, 1);
                case 1 -> expect(client.read(sql, "name-" + id), id, 1);
                case 2 -> expect(client.read(sql, id, id % 100), id, 1);
                default -> expect(client.read(sql, id), id % 100, 1);
            }
        }
    },
    LARGE {
        @Override
        void run(Client client, ThreadLocalRandom random) throws Exception {
            int id = random.nextInt(ROWS - 2_000);
            String sql = "SELECT id, name, code FROM read_0 WHERE id >= ? AND id < ? ORDER BY id";
            expect(client.read(sql, id, id + 2_000), id, 2_000);
        }
    };

    private static final int TABLES = 5;
    private static final int ROWS = 10_000;
    private static final List<String> SHAPES = List.of(
            "SELECT id, name, code FROM read_# WHERE id = ?",
            "SELECT id, code FROM read_# WHERE name = ?",
            "SELECT id, upper(name) FROM read_# WHERE id = ? AND code = ?",
            "SELECT code FROM read_# WHERE id = ?");
    private static final List<String> MIXED = IntStream.range(0, TABLES)
            .boxed()
            .flatMap(table -> SHAPES.stream().map(shape -> shape.replace("#", table.toString())))
            .toList();

    /** A way to run a query and get the first column of each row. */
    @FunctionalInterface
    interface Client {
        List<Integer> read(String sql, Object... parameters) throws Exception;
    }

    abstract void run(Client client, ThreadLocalRandom random) throws Exception;

    Operation through(Client client) {
        return _ -> run(client, ThreadLocalRandom.current());
    }

    private static void expect(List<Integer> rows, int first, int count) {
        if (rows.size() != count || rows.getFirst() != first) {
            throw new IllegalStateException("Expected " + count + " rows from " + first + ", not " + rows);
        }
    }

    static void createTables(String url) throws SQLException {
        String values = IntStream.range(0, ROWS)
                .mapToObj(id -> "(" + id + ", 'name-" + id + "', " + id % 100 + ")")
                .collect(Collectors.joining(","));
        try (Connection connection = DriverManager.getConnection(url);
                Statement statement = connection.createStatement()) {
            for (int i = 0; i < TABLES; i++) {
                String table = "read_" + i;
                statement.execute("DROP TABLE IF EXISTS " + table);
                statement.execute("CREATE TABLE " + table + " (id int PRIMARY KEY, name varchar(40) UNIQUE, code int)");
                statement.execute("INSERT INTO " + table + " VALUES " + values);
                statement.execute((url.startsWith("jdbc:postgresql:") ? "VACUUM ANALYZE " : "ANALYZE TABLE ") + table);
            }
        }
    }
}
