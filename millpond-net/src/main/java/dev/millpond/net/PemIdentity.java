package dev.millpond.net;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.InvalidKeyException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.interfaces.RSAKey;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** A server's certificates and the key that belongs to them. With any other key, only its clients would see an error. */
record PemIdentity(List<X509Certificate> chain, PrivateKey key) {
    private static final Pattern BLOCK = Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END", Pattern.DOTALL);

    /** Throws with a message that says which file is at fault, and never holds any of the key. */
    static PemIdentity read(Path chainFile, Path keyFile) throws IOException, GeneralSecurityException {
        List<X509Certificate> chain = readChain(chainFile);
        X509Certificate own = chain.getFirst();
        String algorithm = own.getPublicKey().getAlgorithm();
        String mismatch = "the key does not match the first certificate, which is for " + own.getSubjectX500Principal();
        PrivateKey key;
        try {
            key = KeyFactory.getInstance(algorithm).generatePrivate(readKey(keyFile));
        } catch (InvalidKeySpecException e) {
            throw new InvalidKeyException(mismatch + " and needs a valid " + algorithm + " key", e);
        }
        if (!isPair(key, own.getPublicKey())) {
            throw new InvalidKeyException(mismatch + ". The server's own certificate must come first in the chain");
        }
        return new PemIdentity(chain, key);
    }

    private static List<X509Certificate> readChain(Path file) throws IOException, CertificateException {
        var chain = new ArrayList<X509Certificate>();
        var factory = CertificateFactory.getInstance("X.509");
        for (MatchResult block : blocks(file, "CERTIFICATE")) {
            try {
                chain.add((X509Certificate) factory.generateCertificate(new ByteArrayInputStream(decode(block))));
            } catch (CertificateException e) {
                throw new CertificateException("certificate " + (chain.size() + 1) + " of the chain is damaged", e);
            }
        }
        return chain;
    }

    private static PKCS8EncodedKeySpec readKey(Path file) throws IOException, InvalidKeyException {
        MatchResult block = blocks(file, "PRIVATE KEY").getFirst();
        String fault = switch (block.group(1)) {
            case "PRIVATE KEY" -> null;
            case "ENCRYPTED PRIVATE KEY" -> "encrypted";
            case "RSA PRIVATE KEY" -> "in PKCS #1 format";
            case "EC PRIVATE KEY" -> "in SEC 1 format";
            default -> "marked " + block.group(1);
        };
        if (fault != null) {
            throw new InvalidKeyException("the key is " + fault + ", and must be unencrypted PKCS #8. To convert it:"
                    + " openssl pkcs8 -topk8 -nocrypt -in " + file + " -out pkcs8.key");
        }
        return new PKCS8EncodedKeySpec(decode(block));
    }

    /** One file may hold both the chain and the key. */
    private static List<MatchResult> blocks(Path file, String kind) throws IOException {
        String text;
        try {
            text = Files.readString(file, ISO_8859_1);
        } catch (IOException e) {
            throw new IOException("cannot read " + file + " (" + e + ")", e);
        }
        List<MatchResult> found = BLOCK.matcher(text)
                .results()
                .filter(block -> block.group(1).endsWith(kind))
                .toList();
        if (found.isEmpty()) {
            throw new IOException(file + " holds no " + kind + " in PEM format");
        }
        return found;
    }

    /** Text that is not Base64 gives no bytes, which the caller's parser then refuses. */
    private static byte[] decode(MatchResult block) {
        try {
            return Base64.getMimeDecoder().decode(block.group(2));
        } catch (IllegalArgumentException e) {
            return new byte[0];
        }
    }

    private static boolean isPair(PrivateKey key, PublicKey certified) throws GeneralSecurityException {
        if (key instanceof RSAKey own && certified instanceof RSAKey other) {
            return own.getModulus().equals(other.getModulus());
        }
        var signature = Signature.getInstance(
                switch (key.getAlgorithm()) {
                    case "EC" -> "SHA256withECDSA";
                    case "DSA" -> "SHA256withDSA";
                    default -> key.getAlgorithm();
                });
        signature.initSign(key);
        signature.update((byte) 0);
        byte[] signed = signature.sign();
        signature.initVerify(certified);
        signature.update((byte) 0);
        try {
            return signature.verify(signed);
        } catch (SignatureException ofAnotherCurve) {
            return false;
        }
    }
}
