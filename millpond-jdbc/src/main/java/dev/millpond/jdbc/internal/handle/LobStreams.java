package dev.millpond.jdbc.internal.handle;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.Writer;

/** Streams of a LOB that stop working when its session is no longer the caller's. */
final class LobStreams {
    private LobStreams() {}

    @FunctionalInterface
    interface Guard {
        void check() throws IOException;
    }

    static InputStream guard(InputStream in, Guard guard) {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                guard.check();
                return in.read();
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                guard.check();
                return in.read(bytes, offset, length);
            }

            @Override
            public long skip(long count) throws IOException {
                guard.check();
                return in.skip(count);
            }

            @Override
            public int available() throws IOException {
                guard.check();
                return in.available();
            }

            @Override
            public void reset() throws IOException {
                guard.check();
                in.reset();
            }

            @Override
            public boolean markSupported() {
                return in.markSupported();
            }

            @Override
            public void mark(int limit) {
                in.mark(limit);
            }

            @Override
            public void close() throws IOException {
                closeIfLive(in, guard);
            }
        };
    }

    static Reader guard(Reader in, Guard guard) {
        return new Reader() {
            @Override
            public int read(char[] chars, int offset, int length) throws IOException {
                guard.check();
                return in.read(chars, offset, length);
            }

            @Override
            public long skip(long count) throws IOException {
                guard.check();
                return in.skip(count);
            }

            @Override
            public boolean ready() throws IOException {
                guard.check();
                return in.ready();
            }

            @Override
            public void reset() throws IOException {
                guard.check();
                in.reset();
            }

            @Override
            public boolean markSupported() {
                return in.markSupported();
            }

            @Override
            public void mark(int limit) throws IOException {
                in.mark(limit);
            }

            @Override
            public void close() throws IOException {
                closeIfLive(in, guard);
            }
        };
    }

    static OutputStream guard(OutputStream out, Guard guard) {
        return new OutputStream() {
            @Override
            public void write(int oneByte) throws IOException {
                guard.check();
                out.write(oneByte);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                guard.check();
                out.write(bytes, offset, length);
            }

            @Override
            public void flush() throws IOException {
                guard.check();
                out.flush();
            }

            @Override
            public void close() throws IOException {
                guard.check();
                out.close();
            }
        };
    }

    static Writer guard(Writer out, Guard guard) {
        return new Writer() {
            @Override
            public void write(char[] chars, int offset, int length) throws IOException {
                guard.check();
                out.write(chars, offset, length);
            }

            @Override
            public void flush() throws IOException {
                guard.check();
                out.flush();
            }

            @Override
            public void close() throws IOException {
                guard.check();
                out.close();
            }
        };
    }

    /** The end of the transaction has already closed it on the server, and a reader loses nothing. */
    private static void closeIfLive(Closeable in, Guard guard) throws IOException {
        try {
            guard.check();
        } catch (IOException gone) {
            return;
        }
        in.close();
    }
}
