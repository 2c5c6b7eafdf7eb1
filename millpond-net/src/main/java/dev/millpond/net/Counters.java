package dev.millpond.net;

import java.util.concurrent.atomic.LongAdder;

/** The live numbers behind {@link ServerStats}. */
final class Counters {
    final LongAdder accepted = new LongAdder();
    final LongAdder refused = new LongAdder();
    final LongAdder messages = new LongAdder();
    final LongAdder bytesReceived = new LongAdder();
    final LongAdder bytesSent = new LongAdder();
    final LongAdder droppedDatagrams = new LongAdder();
    final LongAdder badFrames = new LongAdder();
    final LongAdder handlerFailures = new LongAdder();
    final LongAdder idleTimeouts = new LongAdder();
    final LongAdder slowReaders = new LongAdder();

    ServerStats snapshot(int connections) {
        return new ServerStats(
                connections,
                accepted.sum(),
                refused.sum(),
                messages.sum(),
                bytesReceived.sum(),
                bytesSent.sum(),
                droppedDatagrams.sum(),
                badFrames.sum(),
                handlerFailures.sum(),
                idleTimeouts.sum(),
                slowReaders.sum());
    }
}
