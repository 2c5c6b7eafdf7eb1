package dev.millpond.net;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.util.Objects;

/** Where to listen or connect. A host name is looked up each time it is used. */
record Endpoint(SocketAddress address, boolean isDatagram) {
    static Endpoint tcp(String host, int port) {
        return new Endpoint(unresolved(host, port), false);
    }

    static Endpoint udp(String host, int port) {
        return new Endpoint(unresolved(host, port), true);
    }

    static Endpoint unix(Path path) {
        return new Endpoint(UnixDomainSocketAddress.of(path), false);
    }

    private static InetSocketAddress unresolved(String host, int port) {
        return InetSocketAddress.createUnresolved(
                Objects.requireNonNull(host, "host"), Checks.between("port", port, 0, 65_535));
    }

    SocketAddress resolve() throws UnknownHostException {
        return address instanceof InetSocketAddress inet
                ? new InetSocketAddress(InetAddress.getByName(inet.getHostString()), inet.getPort())
                : address;
    }

    @Override
    public String toString() {
        return address instanceof InetSocketAddress inet
                ? (isDatagram ? "udp " : "tcp ") + inet.getHostString() + ":" + inet.getPort()
                : "unix " + address;
    }
}
