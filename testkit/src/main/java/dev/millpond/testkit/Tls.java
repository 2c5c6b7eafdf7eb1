package dev.millpond.testkit;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** A certificate authority, and its certificate for localhost and 127.0.0.1, made once per JVM. */
public final class Tls {
    /** The password of {@link #trustStore}. */
    public static final String STORE_PASSWORD = "throwaway";

    private static final Path DIRECTORY = Unchecked.call(Tls::generate);

    private Tls() {}

    /** The authority's certificate, in PEM. */
    public static Path caCertificate() {
        return DIRECTORY.resolve("ca.crt");
    }

    /** The server's certificate, in PEM. */
    public static Path serverCertificate() {
        return DIRECTORY.resolve("server.crt");
    }

    /** The server's key, in unencrypted PKCS #8 PEM. */
    public static Path serverKey() {
        return DIRECTORY.resolve("server.key");
    }

    /** A PKCS #12 store that holds the authority's certificate. */
    public static Path trustStore() {
        return DIRECTORY.resolve("trust.p12");
    }

    /** A context that trusts the authority and nobody else. */
    public static SSLContext clientContext() {
        return Unchecked.call(() -> {
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(trusted(caCertificate()));
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context;
        });
    }

    /** A context that presents the server's certificate. */
    public static SSLContext serverContext() {
        return Unchecked.call(() -> {
            char[] password = STORE_PASSWORD.toCharArray();
            var keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
            keys.init(KeyStore.getInstance(DIRECTORY.resolve("server.p12").toFile(), password), password);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(keys.getKeyManagers(), null, null);
            return context;
        });
    }

    private static Path generate() throws IOException, GeneralSecurityException {
        Path directory = Files.createTempDirectory("millpond-tls-");
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Host.delete(directory)));
        String certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 ";
        openssl(directory, certificate + "-subj /CN=millpond-test-ca -keyout ca.key -out ca.crt");
        openssl(
                directory,
                certificate + "-subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key"
                        + " -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
        openssl(
                directory,
                "pkcs12 -export -in server.crt -inkey server.key -out server.p12 -passout pass:" + STORE_PASSWORD);
        try (OutputStream out = Files.newOutputStream(directory.resolve("trust.p12"))) {
            trusted(directory.resolve("ca.crt")).store(out, STORE_PASSWORD.toCharArray());
        }
        return directory;
    }

    private static void openssl(Path directory, String arguments) {
        List<String> command = Stream.concat(
                        Stream.of(Host.program("openssl", "openssl")), Stream.of(arguments.split(" ")))
                .toList();
        Host.run(directory, command);
    }

    private static KeyStore trusted(Path certificate) throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        try (InputStream in = Files.newInputStream(certificate)) {
            store.setCertificateEntry(
                    "ca", CertificateFactory.getInstance("X.509").generateCertificate(in));
        }
        return store;
    }
}
