package dev.millpond.redis;

import static dev.millpond.redis.Fixtures.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import redis.clients.jedis.JedisPubSub;

/** Records what a subscriber is told, as lines of text. */
final class Listener extends JedisPubSub {
    final List<String> events = new CopyOnWriteArrayList<>();

    void awaitEvent(String event) {
        await().untilAsserted(() -> assertThat(events).contains(event));
    }

    @Override
    public void onMessage(String channel, String message) {
        events.add(channel + ": " + message);
    }

    @Override
    public void onPMessage(String pattern, String channel, String message) {
        events.add(pattern + ": " + message);
    }

    @Override
    public void onSubscribe(String channel, int count) {
        events.add("+" + channel);
    }

    @Override
    public void onPSubscribe(String pattern, int count) {
        events.add("+" + pattern);
    }

    @Override
    public void onUnsubscribe(String channel, int count) {
        events.add("-" + channel);
    }

    @Override
    public void onPong(String text) {
        events.add("pong");
    }
}
