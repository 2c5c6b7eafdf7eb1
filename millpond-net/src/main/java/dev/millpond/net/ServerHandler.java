package dev.millpond.net;

/** Handles the start or the stop of a server, as a coroutine. */
@FunctionalInterface
public interface ServerHandler {
    /** Called once. */
    void handle(Server server) throws Exception;
}
