package dev.millpond.jdbc.internal.socket;

import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.conf.RuntimeProperty;
import com.mysql.cj.protocol.StandardSocketFactory;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;

/** The factory for MySQL's driver, which has an interface of its own. */
public final class MySqlSocketFactory extends StandardSocketFactory {
    /** Called by the driver. */
    public MySqlSocketFactory() {}

    @Override
    protected Socket createSocket(PropertySet properties) {
        RuntimeProperty<String> unixSocket = properties.getStringProperty(Sockets.UNIX_SOCKET);
        try {
            return Sockets.open(unixSocket == null ? null : unixSocket.getValue());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
