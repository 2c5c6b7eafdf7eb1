package dev.millpond.coroutine;

/** A push met a closed channel, and its item was not delivered; or a pop met one that is closed and drained. */
public final class ChannelClosedException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    ChannelClosedException(String message) {
        super(message);
    }

    static ChannelClosedException on(Channel<?> channel, boolean pushing) {
        return new ChannelClosedException(
                pushing
                        ? "Cannot push: " + channel + " is closed. Close a channel only after its producers have ended."
                        : "Cannot pop: " + channel + " is closed and drained. A for loop over a channel stops here.");
    }
}
