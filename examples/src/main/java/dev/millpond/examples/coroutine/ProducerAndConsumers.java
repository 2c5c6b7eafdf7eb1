package dev.millpond.examples.coroutine;

import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Co;
import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** One producer feeds 1,000 orders to 32 consumers, which share a pool of 4 connections to store them. */
public final class ProducerAndConsumers {
    private static final int ORDERS = 1_000;
    private static final int CONSUMERS = 32;
    private static final int CONNECTIONS = 4;

    private ProducerAndConsumers() {}

    /** Stores the orders in an in-memory H2 database, and prints what arrived. */
    public static void main(String[] args) throws SQLException {
        String url = "jdbc:h2:mem:orders";
        try (Connection admin = DriverManager.getConnection(url);
                Statement statement = admin.createStatement();
                Pool<Connection> pool = Pool.builder(() -> DriverManager.getConnection(url))
                        .maximumSize(CONNECTIONS)
                        .build()) {
            statement.execute("CREATE TABLE orders (id INT PRIMARY KEY, session INT)");

            Channel<Integer> orders = Channel.buffered(16);
            // Returns when all have ended. If one fails, the rest are cancelled and the failure is thrown.
            Co.run(() -> {
                Co.go(() -> produce(orders));
                for (int i = 0; i < CONSUMERS; i++) {
                    Co.go(() -> consume(orders, pool));
                }
            });

            try (ResultSet stored = statement.executeQuery("SELECT COUNT(*), COUNT(DISTINCT session) FROM orders")) {
                stored.next();
                System.out.println(stored.getInt(1) + " orders stored through " + stored.getInt(2) + " connection(s)");
            }
        }
    }

    private static void produce(Channel<Integer> orders) throws InterruptedException {
        try (orders) { // Closing ends the consumers' loops, once they have drained the buffer.
            for (int id = 1; id <= ORDERS; id++) {
                orders.push(id);
            }
        }
    }

    private static void consume(Channel<Integer> orders, Pool<Connection> pool)
            throws InterruptedException, SQLException {
        for (int id : orders) {
            try (Lease<Connection> lease = pool.get();
                    PreparedStatement insert =
                            lease.value().prepareStatement("INSERT INTO orders VALUES (?, SESSION_ID())")) {
                insert.setInt(1, id);
                insert.executeUpdate();
            }
        }
    }
}
