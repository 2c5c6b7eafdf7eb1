package dev.millpond.bench.read;

import io.vertx.core.Vertx;
import io.vertx.pgclient.PgBuilder;
import io.vertx.pgclient.PgConnectOptions;
import io.vertx.sqlclient.PoolOptions;
import io.vertx.sqlclient.Row;
import io.vertx.sqlclient.SqlClient;
import io.vertx.sqlclient.Tuple;
import java.util.ArrayList;
import java.util.List;

/** Vert.x's pipelined PostgreSQL client on four connections, for callers that wait. It runs only the sum. */
final class VertxClient implements Queries.Client {
    private final SqlClient client;

    /** Its statement cache, off by default, is on here: JDBC's driver has one, and the client is far slower without. */
    VertxClient(String jdbcUrl, int eventLoops) {
        client = PgBuilder.client()
                .with(new PoolOptions().setMaxSize(4).setEventLoopSize(eventLoops))
                .connectingTo(PgConnectOptions.fromUri(jdbcUrl.substring("jdbc:".length()))
                        .setCachePreparedStatements(true))
                .using(Vertx.vertx())
                .build();
    }

    @Override
    public List<Integer> read(String sql, Object... parameters) {
        var values = new ArrayList<Integer>();
        for (Row row : client.preparedQuery("SELECT $1::int + $2::int")
                .execute(Tuple.wrap(parameters))
                .toCompletionStage()
                .toCompletableFuture()
                .join()) {
            values.add(row.getInteger(0));
        }
        return values;
    }
}
