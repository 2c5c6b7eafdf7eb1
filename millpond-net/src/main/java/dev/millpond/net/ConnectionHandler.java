package dev.millpond.net;

/** Handles the start or the end of a connection. What it throws is logged, and closes that connection only. */
@FunctionalInterface
public interface ConnectionHandler {
    /** Called once, while no other handler runs for this connection. */
    void handle(Connection connection) throws Exception;
}
