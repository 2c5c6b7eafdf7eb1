/**
 * The benchmark harness: times Millpond beside its peers, each in a JVM of its own, and prints the ratios.
 *
 * <h2>Adding a benchmark</h2>
 *
 * Every public class below this package whose name ends in {@code Suite} is found by itself:
 *
 * <pre>{@code
 * public final class QueueSuite implements Suite {
 *     public List<Benchmark> benchmarks() {
 *         return List.of(Benchmark.of("queue/1000", "1,000 callers put and take")
 *                 .millpond(trial -> putAndTake(trial, new OurQueue<>()))
 *                 .peer("LinkedBlockingQueue", trial -> putAndTake(trial, new LinkedBlockingQueue<>()))
 *                 .target(2));
 *     }
 *
 *     private static Measurement putAndTake(Trial trial, BlockingQueue<Integer> queue) throws Exception {
 *         return trial.callers(1_000).loop(caller -> {
 *             queue.put(caller);
 *             queue.take();
 *         });
 *     }
 * }
 * }</pre>
 *
 * {@link dev.millpond.bench.Benchmark} describes a row: contenders, targets and the servers that it needs. Listing the
 * benchmarks must be cheap, so all set-up belongs inside the contenders' lambdas, which run only in their own JVM. That
 * JVM exits as soon as the lambda returns. There, {@link dev.millpond.bench.Trial} gives the servers' addresses and
 * {@link dev.millpond.bench.Load}, which does the timing: JMH for short operations, and closed loops, a thread per
 * request or a fixed arrival rate for the rest. Anything else (an outside tool, bytes, a start-up time) returns its own
 * {@link dev.millpond.bench.Measurement}.
 *
 * <p>Loads also report the processor time for each operation, and {@code Service.POSTGRES.distant()} is the same server
 * half a millisecond away.
 *
 * <h2>Running</h2>
 *
 * <pre>
 * ./dev bench list                           the names
 * ./dev bench jdbc/loop pool                 every benchmark whose name starts with one of these
 * ./dev bench jdbc/loop -c millpond,hikari   only the contenders whose names contain these
 * ./dev bench jdbc/loop --time 5 --repeat 3  longer, and the median of three JVMs each
 * ./dev bench jdbc/loop -c millpond --jfr    leaves a recording in benchmarks/target/jfr
 * ./dev bench report                         the table and the chart of the kept results
 * </pre>
 *
 * A run of all of a benchmark's contenders is kept in {@code benchmarks/target/results}, so figures from different runs
 * never meet in one ratio.
 */
package dev.millpond.bench;
