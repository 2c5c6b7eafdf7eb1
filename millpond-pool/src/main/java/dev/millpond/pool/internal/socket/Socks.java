package dev.millpond.pool.internal.socket;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.Authenticator;
import java.net.Inet4Address;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.SocketException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Connects through the SOCKS proxy that the JVM's settings name, as {@link java.net.Socket} does and a channel does
 * not. Version 5 is RFC 1928, and its passwords RFC 1929.
 */
public final class Socks {
    private static final int CONNECT = 1;
    private static final int NO_LOGIN = 0;
    private static final int PASSWORD = 2;
    private static final int IPV4 = 1;
    private static final int NAME = 3;
    private static final int IPV6 = 4;
    private static final int GRANTED_V4 = 90;
    private static final List<String> REPLIES = List.of(
            "success",
            "general failure",
            "not allowed by its rules",
            "network unreachable",
            "host unreachable",
            "connection refused",
            "TTL expired",
            "command not supported",
            "address type not supported");

    private final ChannelStreams streams;
    private final InetSocketAddress target;
    private final int timeoutMillis;
    private final long start = System.nanoTime();

    private Socks(ChannelStreams streams, InetSocketAddress target, int timeoutMillis) {
        this.streams = streams;
        this.target = target;
        this.timeoutMillis = timeoutMillis;
    }

    /** Connects to {@code target}, directly unless a proxy is set for it. A timeout of zero is none. */
    public static void connect(ChannelStreams streams, InetSocketAddress target, int timeoutMillis) throws IOException {
        new Socks(streams, target, timeoutMillis).connect();
    }

    private void connect() throws IOException {
        ProxySelector selector = ProxySelector.getDefault();
        URI uri = uri();
        IOException failure = null;
        for (Proxy proxy : selector == null ? List.<Proxy>of() : selector.select(uri)) {
            if (failure != null) {
                streams.reopen();
            }
            if (proxy.type() != Proxy.Type.SOCKS || !(proxy.address() instanceof InetSocketAddress named)) {
                failure = null;
                break;
            }
            var address = new InetSocketAddress(named.getHostString(), named.getPort());
            try {
                streams.connect(address, millisLeft());
            } catch (IOException e) {
                if (Thread.currentThread().isInterrupted()) {
                    throw e;
                }
                selector.connectFailed(uri, named, e);
                failure = new SocketException("Cannot connect to the SOCKS proxy " + named + ": " + e.getMessage(), e);
                continue;
            }
            negotiate(address);
            return;
        }
        if (failure != null) {
            throw failure;
        }
        streams.connect(target, millisLeft());
    }

    private URI uri() throws IOException {
        String host = target.getHostString();
        String bare = host.replace("[", "").replace("]", "");
        String safe = host.contains(":") ? "[" + bare + "]" : URLEncoder.encode(host, StandardCharsets.UTF_8);
        try {
            return new URI("socket://" + safe + ":" + target.getPort());
        } catch (URISyntaxException e) {
            throw new SocketException("Cannot choose a proxy for " + host, e);
        }
    }

    private void negotiate(InetSocketAddress proxy) throws IOException {
        int readTimeout = streams.readTimeout();
        try {
            if (Integer.getInteger("socksProxyVersion", 5) == 4) {
                version4();
            } else {
                version5(proxy);
            }
        } finally {
            streams.setReadTimeout(readTimeout);
        }
    }

    private void version4() throws IOException {
        if (!(target.getAddress() instanceof Inet4Address address)) {
            throw new SocketException("SOCKS 4 needs an IPv4 address, and " + target + " has none.");
        }
        send(bytes(4, CONNECT), port(), address.getAddress(), localUser().getBytes(ISO_8859_1), bytes(0));
        int reply = receive(8)[1] & 0xff;
        if (reply != GRANTED_V4) {
            throw refused("code " + reply);
        }
    }

    private void version5(InetSocketAddress proxy) throws IOException {
        send(bytes(5, 2, NO_LOGIN, PASSWORD));
        byte[] choice = receive(2);
        if (choice[0] != 5) {
            throw refused("it does not speak version 5; set socksProxyVersion to 4");
        }
        if (choice[1] == PASSWORD) {
            logIn(proxy);
        } else if (choice[1] != NO_LOGIN) {
            throw refused("it takes neither a password nor an anonymous user");
        }
        int type = target.isUnresolved() ? NAME : target.getAddress() instanceof Inet4Address ? IPV4 : IPV6;
        byte[] host = type == NAME
                ? counted(target.getHostString())
                : target.getAddress().getAddress();
        send(bytes(5, CONNECT, 0, type), host, port());
        byte[] reply = receive(4);
        int code = reply[1] & 0xff;
        if (code != 0) {
            throw refused(code < REPLIES.size() ? REPLIES.get(code) : "code " + code);
        }
        int boundAddress = switch (reply[3]) {
            case IPV4 -> 4;
            case IPV6 -> 16;
            case NAME -> receive(1)[0] & 0xff;
            default -> throw refused("its reply is malformed");
        };
        receive(boundAddress + 2);
    }

    private void logIn(InetSocketAddress proxy) throws IOException {
        PasswordAuthentication login = Authenticator.requestPasswordAuthentication(
                proxy.getHostString(), proxy.getAddress(), proxy.getPort(), "SOCKS5", "SOCKS authentication", null);
        String user = login == null ? localUser() : login.getUserName();
        send(bytes(1), counted(user), counted(login == null ? "" : new String(login.getPassword())));
        if (receive(2)[1] != 0) {
            throw refused("it rejected the user or password");
        }
    }

    private SocketException refused(String why) {
        return new SocketException("The SOCKS proxy did not connect to " + target + ": " + why + ".");
    }

    private static String localUser() {
        return System.getProperty("user.name", "");
    }

    private byte[] port() {
        return bytes(target.getPort() >> 8, target.getPort());
    }

    private byte[] counted(String text) throws SocketException {
        if (text.length() > 255) {
            throw refused("a name or password is longer than 255 bytes");
        }
        return ((char) text.length() + text).getBytes(ISO_8859_1);
    }

    private static byte[] bytes(int... values) {
        var bytes = new byte[values.length];
        for (int i = 0; i < values.length; i++) {
            bytes[i] = (byte) values[i];
        }
        return bytes;
    }

    private void send(byte[]... parts) throws IOException {
        var message = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            message.writeBytes(part);
        }
        message.writeTo(streams.output());
    }

    private byte[] receive(int length) throws IOException {
        streams.setReadTimeout(millisLeft());
        byte[] bytes = streams.input().readNBytes(length);
        if (bytes.length < length) {
            throw refused("it hung up");
        }
        return bytes;
    }

    private int millisLeft() {
        long spent = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
        return timeoutMillis == 0 ? 0 : (int) Math.max(1, timeoutMillis - spent);
    }
}
