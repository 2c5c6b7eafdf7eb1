package dev.millpond.bench;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;

/**
 * A selector for one thread on Linux, whose timeouts are in nanoseconds where the JDK's are in whole milliseconds. It
 * waits with {@code ppoll} on the descriptor of the JDK's selector, which must be the only one in the process.
 */
final class PreciseSelector {
    private static final MethodHandle PPOLL =
            function("ppoll", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, ADDRESS));
    private static final MethodHandle PRCTL =
            function("prctl", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG), Linker.Option.firstVariadicArg(1));
    private static final int PR_SET_TIMERSLACK = 29;
    /** How late the kernel may wake us. Its default, 50 microseconds, is a tenth of the delay that is wanted. */
    private static final long SLACK_NANOS = 10_000;

    private static final short POLLIN = 1;

    private final Selector selector = Selector.open();
    private final MemorySegment pollfd = Arena.global().allocate(JAVA_INT, 2);
    private final MemorySegment timespec = Arena.global().allocate(JAVA_LONG, 2);
    /** The kernel hears of changes to keys only at the next select, so until then there can be no waiting. */
    private boolean keysChanged;

    PreciseSelector() throws IOException {
        pollfd.set(JAVA_INT, 0, descriptor());
        pollfd.set(JAVA_SHORT, JAVA_INT.byteSize(), POLLIN);
        try {
            if ((int) PRCTL.invokeExact(PR_SET_TIMERSLACK, SLACK_NANOS) != 0) {
                throw new IllegalStateException("prctl refused the timer's slack");
            }
        } catch (Throwable e) {
            throw new IOException(e);
        }
    }

    SelectionKey register(SelectableChannel channel, int interest, Object attachment) throws IOException {
        keysChanged = true;
        return channel.configureBlocking(false).register(selector, interest, attachment);
    }

    void setInterest(SelectionKey key, int interest) {
        keysChanged = true;
        key.interestOps(interest);
    }

    void close(SelectionKey key) {
        keysChanged = true;
        try {
            key.channel().close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Acts on the keys that are ready, after waiting for one for at most so long, or for ever if that is negative. */
    void select(Consumer<SelectionKey> action, long nanos) throws IOException {
        boolean changed = keysChanged;
        keysChanged = false;
        if (nanos < 0) {
            selector.select(action);
        } else if (changed || await(nanos)) {
            selector.selectNow(action);
        }
    }

    private boolean await(long nanos) throws IOException {
        timespec.setAtIndex(JAVA_LONG, 0, nanos / 1_000_000_000);
        timespec.setAtIndex(JAVA_LONG, 1, nanos % 1_000_000_000);
        try {
            return (int) PPOLL.invokeExact(pollfd, 1L, timespec, MemorySegment.NULL) != 0;
        } catch (Throwable e) {
            throw new IOException(e);
        }
    }

    private static int descriptor() throws IOException {
        try (DirectoryStream<Path> open = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
            for (Path link : open) {
                if (Files.readSymbolicLink(link).toString().contains("eventpoll")) {
                    return Integer.parseInt(link.getFileName().toString());
                }
            }
        }
        throw new IOException("The benchmarks with a distant server need Linux's epoll.");
    }

    private static MethodHandle function(String name, FunctionDescriptor signature, Linker.Option... options) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature, options);
    }
}
