package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.ByteArrayOutputStream;
import java.net.ProtocolException;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class FramingTest extends Fixture {
    private static final HexFormat HEX = HexFormat.of();

    static Stream<Framing> framings() {
        return Stream.of(
                Framing.delimiter("\r\n"),
                Framing.delimiter("<end>"),
                Framing.lengthPrefix(1),
                Framing.lengthPrefix(2, ByteOrder.LITTLE_ENDIAN),
                Framing.lengthPrefix(3),
                Framing.lengthPrefix(4),
                Framing.lengthPrefix(8, ByteOrder.LITTLE_ENDIAN));
    }

    @ParameterizedTest
    @MethodSource("framings")
    void messagesSurviveAnyCutOfTheStream(Framing framing) throws Exception {
        var random = new Random(8);
        var sent = new ArrayList<String>();
        var stream = new ByteArrayOutputStream();
        for (int i = 0; i < 200; i++) {
            sent.add("x<\r".repeat(random.nextInt(85)));
            stream.write(framing.encode(sent.getLast().getBytes(UTF_8)));
        }
        byte[] bytes = stream.toByteArray();
        FrameFormat.Decoder decoder = framing.newDecoder();
        ByteBuf arrived = Unpooled.buffer();
        var received = new ArrayList<String>();
        for (int at = 0, step; at < bytes.length; at += step) {
            step = Math.min(1 + random.nextInt(random.nextBoolean() ? 3 : 600), bytes.length - at);
            arrived.discardSomeReadBytes().writeBytes(bytes, at, step);
            for (byte[] message; (message = decoder.next(arrived)) != null; ) {
                received.add(text(message));
            }
        }
        assertThat(received).isEqualTo(sent);
    }

    @Test
    void aMessageOfManyMegabytesArrivesWholeBothWays() throws Exception {
        Framing framing = Framing.lengthPrefix(4).maximumLength(16 << 20);
        byte[] message = new byte[13 << 20];
        new Random(1).nextBytes(message);
        Client client = closing(Client.tcp(HOST, start(echo().framing(framing)).port())
                .framing(framing)
                .connect());
        assertThat(Arrays.mismatch(client.request(message), message)).isEqualTo(-1);
    }

    @Test
    void lengthsAreWrittenAsTheWireFormatSays() {
        byte[] body = {9, 8};
        assertThat(Framing.lengthPrefix(4).encode(body)).asHexString().isEqualTo("000000020908");
        assertThat(Framing.lengthPrefix(2, ByteOrder.LITTLE_ENDIAN).encode(body))
                .asHexString()
                .isEqualTo("02000908");
        assertThat(Framing.lengthField(1, 2, 4).encode(HEX.parseHex("aa0000bb0908")))
                .asHexString()
                .isEqualTo("AA0002BB0908");
        assertThat(Framing.lengthField(0, 1, 0).encode(HEX.parseHex("000908")))
                .asHexString()
                .isEqualTo("030908");
    }

    @Test
    void aLengthFieldsMessagesKeepTheirHeader() throws Exception {
        Peer peer = connect(start(echo().framing(Framing.lengthField(1, 2, 4))
                .onReceive((connection, message) -> connection.send(HEX.formatHex(message) + "\n"))));
        peer.write(HEX.parseHex("aa0002bb0908" + "cc0000dd"));
        assertThat(peer.read(2)).containsExactly("aa0002bb0908", "cc0000dd");
    }

    @Test
    void withoutFramingBytesPassThrough() throws Exception {
        Peer peer = connect(start(Server.builder().onReceive(Connection::send)));
        peer.write("a\nb");
        peer.write("c\n");
        assertThat(peer.read(2)).containsExactly("a", "bc");
    }

    @Test
    void aMessageOfExactlyTheDefaultLimitPasses() throws Exception {
        String longest = "x".repeat(2 << 20);
        assertThat(connect(start(echo())).ask(longest)).isEqualTo(longest);
    }

    @ParameterizedTest
    @ValueSource(strings = {"0000000000200001", "7fffffffffffffff", "ffffffffffffffff"})
    void aBadLengthClosesOnlyItsConnectionBeforeTheBodyArrives(String header) throws Exception {
        Server server = start(echo().framing(Framing.lengthPrefix(8)).onReceive(Connection::send));
        Peer bystander = connect(server);
        Peer sender = connect(server);
        String good = "0000000000000002" + "610a";
        sender.write(HEX.parseHex(good + header + good));
        assertThat(sender.readToEnd()).containsExactly("a");
        bystander.write(HEX.parseHex(good));
        assertThat(bystander.read()).isEqualTo("a");
        assertThat(server.stats().badFrames()).isOne();
    }

    @Test
    void aLengthShorterThanItsOwnHeaderIsMalformed() throws Exception {
        Peer peer = connect(start(echo().framing(Framing.lengthField(0, 4, 0))));
        peer.write(HEX.parseHex("00000001"));
        assertThat(peer.readToEnd()).isEmpty();
        assertThat(log.getFirst().getMessage()).contains("malformed");
    }

    @Test
    void anEndlessLineIsRefusedAtTheLimit() throws Exception {
        Peer peer = connect(start(echo().framing(LINES.maximumLength(100))));
        peer.write("x".repeat(101));
        assertThat(peer.readToEnd()).isEmpty();
        assertThat(log.getFirst().getMessage()).contains("limit of 100 bytes", "maximumLength");
    }

    @Test
    void theLimitDoesNotCountADelimiterThatIsStillArriving() throws Exception {
        FrameFormat.Decoder decoder = Framing.delimiter("\r\n").maximumLength(3).newDecoder();
        ByteBuf arrived = Unpooled.buffer().writeBytes("abc\r".getBytes(UTF_8));
        assertThat(decoder.next(arrived)).isNull();
        assertThat(text(decoder.next(arrived.writeBytes("\nabcd\r\n".getBytes(UTF_8)))))
                .isEqualTo("abc");
        assertThatThrownBy(() -> decoder.next(arrived)).isInstanceOf(ProtocolException.class);
    }

    @Test
    void whatAFramingCannotCarryIsRefused() {
        assertThatThrownBy(() -> LINES.encode("a\nb".getBytes(UTF_8))).hasMessageContaining("delimiter at byte 1");
        assertThatThrownBy(() -> Framing.delimiter("aa").encode("ba".getBytes(UTF_8)))
                .hasMessageContaining("delimiter at byte 1");
        assertThatThrownBy(() -> Framing.lengthPrefix(1).encode(new byte[256])).hasMessageContaining("does not fit");
        assertThatThrownBy(() -> Framing.lengthField(2, 2, 6).encode(new byte[5]))
                .hasMessageContaining("header of 6");
    }

    @Test
    void badSettingsAreNamed() {
        assertThatThrownBy(() -> Framing.delimiter("")).hasMessageContaining("delimiter's length");
        assertThatThrownBy(() -> Framing.lengthPrefix(5)).hasMessageContaining("its size is 5");
        assertThatThrownBy(() -> LINES.maximumLength(0)).hasMessageContaining("maximumLength");
    }
}
