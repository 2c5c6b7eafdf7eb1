package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static dev.millpond.redis.Fixtures.inParallel;
import static dev.millpond.redis.Fixtures.info;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.millpond.redis.Fixtures.Task;
import dev.millpond.testkit.RedisServer;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.Response;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** One borrowed connection in the hands of two threads. */
class SharedJedisTest {
    private static final List<BiFunction<Jedis, String, String>> ECHOES = List.of(
            Jedis::echo,
            (jedis, text) -> (String) jedis.eval("return ARGV[1]", 0, text),
            (jedis, text) -> {
                jedis.getConnection().sendCommand(Command.ECHO, text);
                return jedis.getConnection().getBulkReply();
            },
            (jedis, text) -> {
                var pipeline = new Pipeline(jedis);
                Response<Object> reply = pipeline.eval("return ARGV[1]", 0, text);
                pipeline.sync();
                return (String) reply.get();
            });

    @AutoClose
    private final RedisServer server = RedisServer.start();

    @AutoClose
    private final MillpondRedis redis = Fixtures.to(server).maximumSize(1).build();

    @Test
    void noMixOfCallsGetsAnothersReply() {
        var refusals = new AtomicInteger();
        for (int round = 0; round < 64 || refusals.get() == 0; round++) {
            var ways = List.of(ECHOES.get(round % 4), ECHOES.get(round / 4 % 4));
            try (var jedis = redis.borrow()) {
                inParallel(2, caller -> {
                    for (int i = 0; i < 50; i++) {
                        try {
                            String text = caller + "/" + i;
                            assertThat(ways.get(caller).apply(jedis, text)).isEqualTo(text);
                        } catch (IllegalStateException | JedisConnectionException e) {
                            refusals.incrementAndGet();
                        }
                    }
                });
            }
        }
    }

    @Test
    void theSecondThreadIsRefusedAndTheFirstGoesOn() {
        try (var jedis = redis.borrow()) {
            var pop = Task.call(() -> jedis.blpop(0, "queue"));
            await().until(() -> info(server, "blocked_clients") == 1);
            for (var echo : ECHOES) {
                assertThatIllegalStateException()
                        .isThrownBy(() -> echo.apply(jedis, "second"))
                        .withMessageContaining("Another thread");
            }
            redis.rpush("queue", "job");
            assertThat(pop.join()).containsExactly("queue", "job");
            assertThat(jedis.echo("next")).isEqualTo("next");
        }
    }

    @Test
    void aRefusedReadLeavesNoReplyForTheNextCommand() {
        try (var jedis = redis.borrow()) {
            Connection connection = jedis.getConnection();
            connection.sendCommand(Command.BLPOP, "queue", "0");
            var other = Task.call(connection::getOne);
            await().until(() -> info(server, "blocked_clients") == 1);
            assertThatIllegalStateException().isThrownBy(connection::getOne).withMessageContaining("Another thread");
            assertThat(jedis.isBroken()).isTrue();
            assertThatException().isThrownBy(other::join);
        }
    }

    @Test
    void twoPipelinesOnOneConnectionFailRatherThanSwapReplies() {
        try (var jedis = redis.borrow()) {
            Task.call(() -> new Pipeline(jedis).get("theirs")).join();
            var mine = new Pipeline(jedis);
            mine.get("mine");
            assertThatIllegalStateException().isThrownBy(mine::sync).withMessageContaining("Another thread");
        }
    }

    @Test
    void aSubscribersMessagesCannotBeTaken() {
        try (var jedis = redis.borrow()) {
            var listener = new Listener();
            var subscriber = Task.run(() -> jedis.subscribe(listener, "news"));
            listener.awaitEvent("+news");
            ECHOES.forEach(echo -> assertThatIllegalStateException().isThrownBy(() -> echo.apply(jedis, "x")));
            assertThatIllegalStateException().isThrownBy(() -> jedis.subscribe(new Listener(), "more"));
            listener.unsubscribe();
            subscriber.join();
            assertThat(listener.events).containsExactly("+news", "-news");
        }
    }

    @Test
    void threadsMayTakeTurnsEvenInsideAPipelineOrTransaction() {
        try (var jedis = redis.borrow()) {
            Task.call(() -> jedis.incr("counter")).join();
            var pipeline = jedis.pipelined();
            Task.call(() -> pipeline.incr("counter")).join();
            pipeline.incr("counter");
            assertThat(Task.call(pipeline::syncAndReturnAll).join()).containsExactly(2L, 3L);
            var transaction = jedis.multi();
            Task.call(() -> transaction.incr("counter")).join();
            assertThat(Task.call(transaction::exec).join()).containsExactly(4L);
        }
    }
}
