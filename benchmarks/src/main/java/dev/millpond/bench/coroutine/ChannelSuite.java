package dev.millpond.bench.coroutine;

import dev.millpond.bench.Benchmark;
import dev.millpond.bench.Measurement;
import dev.millpond.bench.Operation;
import dev.millpond.bench.Suite;
import dev.millpond.bench.Trial;
import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Select;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.stream.Stream;

/** Messages a second through a channel or a select. Producers send without pause, and the consumers are counted. */
public final class ChannelSuite implements Suite {
    private interface Sender {
        void send(Message message) throws Exception;
    }

    private record Message(int producer) {}

    private record Shape(int threadsPerSide, boolean platform) {}

    @Override
    public List<Benchmark> benchmarks() {
        var all = new ArrayList<Benchmark>();
        for (int capacity : new int[] {0, 16, 1024}) {
            for (int threads : new int[] {1, 100}) {
                all.add(channel(capacity, new Shape(threads, false)).target(capacity == 1024 ? 2 : 1.5));
            }
        }
        all.add(channel(0, new Shape(4, true)).target(0.95));
        all.add(channel(1024, new Shape(4, true)).target(0.95));
        all.add(roundTrip().target(0.95));
        for (int capacity : new int[] {0, 16}) {
            all.add(select(capacity, 2, 1));
            all.add(select(capacity, 8, 4));
        }
        return all;
    }

    private static Benchmark channel(int capacity, Shape shape) {
        int threads = shape.threadsPerSide();
        Benchmark benchmark = Benchmark.of(
                        "channel/%s/%d-to-%d%s"
                                .formatted(name(capacity), threads, threads, shape.platform() ? "-platform" : ""),
                        "%d %s threads push and %d pop, capacity %d"
                                .formatted(threads, shape.platform() ? "platform" : "virtual", threads, capacity))
                .millpond(trial -> {
                    Channel<Message> channel = Channel.buffered(capacity);
                    return stream(trial, shape, channel::push, channel::pop);
                })
                .peer("Jox", trial -> {
                    var channel = jox(capacity);
                    return stream(trial, shape, channel::send, channel::receive);
                });
        return capacity == 0
                ? benchmark
                        .peer("SynchronousQueue", trial -> queue(trial, shape, new SynchronousQueue<>()))
                        .peer("SynchronousQueue, fair", trial -> queue(trial, shape, new SynchronousQueue<>(true)))
                : benchmark
                        .peer("ArrayBlockingQueue", trial -> queue(trial, shape, new ArrayBlockingQueue<>(capacity)))
                        .peer("LinkedBlockingQueue", trial -> queue(trial, shape, new LinkedBlockingQueue<>(capacity)));
    }

    /** Items come singly, so anything that waits for a batch to form shows here. */
    private static Benchmark roundTrip() {
        int capacity = 1024;
        return Benchmark.of("channel/round-trip", "A request and its reply, through two channels of capacity 1024")
                .millpond(trial -> {
                    Channel<Message> out = Channel.buffered(capacity);
                    Channel<Message> back = Channel.buffered(capacity);
                    return echo(trial, out::push, out::pop, back::push, back::pop);
                })
                .peer("Jox", trial -> {
                    var out = jox(capacity);
                    var back = jox(capacity);
                    return echo(trial, out::send, out::receive, back::send, back::receive);
                })
                .peer("LinkedBlockingQueue", trial -> {
                    var out = new LinkedBlockingQueue<Message>(capacity);
                    var back = new LinkedBlockingQueue<Message>(capacity);
                    return echo(trial, out::put, out::take, back::put, back::take);
                });
    }

    private static Measurement echo(
            Trial trial, Sender ask, Callable<Message> request, Sender answer, Callable<Message> reply)
            throws InterruptedException {
        produce(new Shape(1, false), _ -> answer.send(request.call()));
        return trial.callers(1).untimed().loop(checking(() -> {
            ask.send(new Message(1));
            return reply.call();
        }));
    }

    /** Both libraries build the select anew for each message, as most callers do. */
    private static Benchmark select(int capacity, int channels, int consumers) {
        return Benchmark.of(
                        "select/%s/%d-channels".formatted(name(capacity), channels),
                        "%d consumer(s) select over %d channels of capacity %d, each with a producer"
                                .formatted(consumers, channels, capacity))
                .millpond(trial -> {
                    List<Channel<Message>> sources = Stream.generate(() -> Channel.<Message>buffered(capacity))
                            .limit(channels)
                            .toList();
                    sources.forEach(source -> produce(new Shape(1, false), source::push));
                    return trial.callers(consumers).untimed().loop(checking(() -> {
                        var select = new Select<Message>();
                        for (int i = 0; i < channels; i++) {
                            select.onPop(sources.get(i), message -> message);
                        }
                        return select.await();
                    }));
                })
                .peer("Jox", trial -> {
                    var sources =
                            Stream.generate(() -> jox(capacity)).limit(channels).toList();
                    sources.forEach(source -> produce(new Shape(1, false), source::send));
                    return trial.callers(consumers).untimed().loop(checking(() -> {
                        @SuppressWarnings("unchecked") // Filled with clauses of that type below.
                        var clauses = (com.softwaremill.jox.SelectClause<Message>[])
                                new com.softwaremill.jox.SelectClause<?>[channels];
                        for (int i = 0; i < channels; i++) {
                            clauses[i] = sources.get(i).receiveClause();
                        }
                        return com.softwaremill.jox.Select.select(clauses);
                    }));
                })
                .target(1.5);
    }

    private static Measurement queue(Trial trial, Shape shape, BlockingQueue<Message> queue) throws Exception {
        return stream(trial, shape, queue::put, queue::take);
    }

    private static Measurement stream(Trial trial, Shape shape, Sender sender, Callable<Message> receiver)
            throws InterruptedException {
        produce(shape, sender);
        return trial.callers(shape.threadsPerSide())
                .platform(shape.platform())
                .untimed()
                .loop(checking(receiver));
    }

    /** Reads each message, as a real consumer would, which brings it over from the producer's core. */
    private static Operation checking(Callable<Message> receiver) {
        return _ -> {
            if (receiver.call().producer() < 1) {
                throw new AssertionError("A message arrived without its content");
            }
        };
    }

    /** The producers run until the JVM exits. */
    private static void produce(Shape shape, Sender sender) {
        Thread.Builder threads = shape.platform() ? Thread.ofPlatform().daemon() : Thread.ofVirtual();
        for (int i = 1; i <= shape.threadsPerSide(); i++) {
            int producer = i;
            threads.start(() -> {
                try {
                    while (true) {
                        sender.send(new Message(producer));
                    }
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            });
        }
    }

    private static com.softwaremill.jox.Channel<Message> jox(int capacity) {
        return capacity == 0
                ? com.softwaremill.jox.Channel.newRendezvousChannel()
                : com.softwaremill.jox.Channel.newBufferedChannel(capacity);
    }

    private static String name(int capacity) {
        return capacity == 0 ? "rendezvous" : "capacity-" + capacity;
    }
}
