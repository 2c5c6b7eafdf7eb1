package dev.millpond.net;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.DatagramPacket;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.util.Arrays;

/** A UDP socket that is connected, so that the kernel passes on only the server's datagrams. */
final class DatagramLink implements Link {
    private final DatagramChannel channel;
    private final int limit;
    private final byte[] buffer = new byte[65_536];

    DatagramLink(ClientSettings settings) throws IOException {
        SocketAddress address = settings.endpoint().resolve();
        limit = settings.framing().limit();
        channel = DatagramChannel.open();
        try {
            channel.connect(address);
        } catch (IOException | RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    @Override
    public void write(byte[] bytes) throws IOException {
        channel.socket().send(new DatagramPacket(bytes, bytes.length));
    }

    @Override
    public byte[] read(long timeoutNanos) throws IOException {
        var packet = new DatagramPacket(buffer, buffer.length);
        channel.socket().setSoTimeout(Link.millis(timeoutNanos));
        channel.socket().receive(packet);
        if (packet.getLength() > limit) {
            throw FrameFormat.tooLong(limit);
        }
        return Arrays.copyOf(buffer, packet.getLength());
    }

    @Override
    public boolean isQuiet() {
        try {
            channel.configureBlocking(false);
            boolean quiet = channel.receive(ByteBuffer.wrap(buffer, 0, 1)) == null;
            channel.configureBlocking(true);
            return quiet;
        } catch (IOException e) {
            return false;
        }
    }

    @Override
    public void shutdownOutput() {
        throw new UnsupportedOperationException("UDP has no stream to end");
    }

    @Override
    public void close() {
        try {
            channel.close();
        } catch (IOException e) {
            Client.LOG.log(Level.DEBUG, () -> "Closing " + channel + " failed", e);
        }
    }
}
