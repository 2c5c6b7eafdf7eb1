package dev.millpond.net;

/** Handles one message. What it throws is logged, and closes that connection only. */
@FunctionalInterface
public interface MessageHandler {
    /** Called with the framing removed from {@code message}, which is the handler's to keep or change. */
    void handle(Connection connection, byte[] message) throws Exception;
}
