package dev.millpond.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/** The user that a connection is bound to. {@code workerKey} is what {@link Dispatch#BY_UID} divides. */
record Uid(long number, @Nullable String text, long workerKey) {
    static Uid of(long number) {
        return new Uid(number, null, number);
    }

    /** Programs use the number as a key, so it comes from a hash whose collisions a client cannot choose. */
    static Uid of(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        var crc = new CRC32();
        crc.update(bytes);
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(bytes);
            return new Uid(ByteBuffer.wrap(digest).getLong(), text, crc.getValue());
        } catch (NoSuchAlgorithmException e) {
            throw new LinkageError("Every JDK has SHA-256", e);
        }
    }

    @Override
    public String toString() {
        return text == null ? Long.toString(number) : '"' + text + '"';
    }
}
