package dev.millpond.coroutine;

import java.util.ArrayDeque;
import org.jetbrains.lincheck.datastructures.ModelCheckingOptions;
import org.jetbrains.lincheck.datastructures.Operation;
import org.junit.jupiter.api.Test;

/** Model-checks that operations which do not wait, selects among them, behave like plain queues used one at a time. */
public class LinearizabilityModelTest {
    private static final int CAPACITY = 1;

    private final Channel<Integer> left = Channel.buffered(CAPACITY);
    private final Channel<Integer> right = Channel.buffered(CAPACITY);

    @Operation
    public boolean pushLeft(int item) {
        return left.tryPush(item);
    }

    @Operation
    public boolean pushRight(int item) {
        return right.tryPush(item);
    }

    @Operation
    public Integer popLeft() {
        return left.tryPop().orElse(null);
    }

    @Operation(runOnce = true)
    public void closeLeft() {
        left.close();
    }

    @Operation
    public String popEither() throws InterruptedException {
        return new Select<String>()
                .onPop(right, item -> "right " + item)
                .onPop(left, item -> "left " + item, () -> "closed")
                .orElse(() -> "none");
    }

    @Operation
    public String pushEither(int item) throws InterruptedException {
        return new Select<String>()
                .onPush(left, item, () -> "left")
                .onPush(right, item, () -> "right")
                .skipClosed()
                .orElse(() -> "none");
    }

    /** What the operations should do. */
    public static final class Specification {
        private final ArrayDeque<Integer> left = new ArrayDeque<>();
        private final ArrayDeque<Integer> right = new ArrayDeque<>();
        private boolean closed;

        public boolean pushLeft(int item) {
            if (closed) {
                throw new ChannelClosedException("closed");
            }
            return left.size() < CAPACITY && left.add(item);
        }

        public boolean pushRight(int item) {
            return right.size() < CAPACITY && right.add(item);
        }

        public Integer popLeft() {
            if (closed && left.isEmpty()) {
                throw new ChannelClosedException("closed");
            }
            return left.poll();
        }

        public void closeLeft() {
            closed = true;
        }

        public String popEither() {
            if (!right.isEmpty()) {
                return "right " + right.poll();
            }
            if (!left.isEmpty()) {
                return "left " + left.poll();
            }
            return closed ? "closed" : "none";
        }

        public String pushEither(int item) {
            if (!closed && pushLeft(item)) {
                return "left";
            }
            return pushRight(item) ? "right" : "none";
        }
    }

    @Test
    void channelsAndSelectsAreLinearizable() {
        new ModelCheckingOptions()
                .sequentialSpecification(Specification.class)
                .threads(2)
                .actorsPerThread(2)
                .actorsBefore(1)
                .actorsAfter(2)
                .iterations(10)
                .invocationsPerIteration(Integer.getInteger("millpond.schedules", 100))
                .check(getClass());
    }
}
