/** The server beside Redis and Netty, and the socket client beside the JDK's sockets. */
package dev.millpond.bench.net;
