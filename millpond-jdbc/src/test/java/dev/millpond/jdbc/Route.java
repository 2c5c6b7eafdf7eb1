package dev.millpond.jdbc;

import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.jdbc.MysqlDataSource;
import com.mysql.cj.protocol.StandardSocketFactory;
import java.net.InetAddress;
import java.net.Socket;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import javax.net.SocketFactory;
import javax.sql.DataSource;
import org.junit.jupiter.params.provider.Arguments;
import org.mariadb.jdbc.MariaDbDataSource;
import org.postgresql.ds.PGSimpleDataSource;

/** The ways in which a pool can reach its server. */
public enum Route {
    TCP,
    TLS,
    UNIX_SOCKET,
    OWN_SOCKET_FACTORY,
    WRAPPED_DATA_SOURCE;

    static final AtomicInteger OWN_SOCKETS = new AtomicInteger();

    static Stream<Arguments> withEveryDriver() {
        return Stream.of(Db.POSTGRESQL, Db.MARIADB, Db.MYSQL)
                .flatMap(db -> Stream.of(values()).map(route -> Arguments.of(db, route)));
    }

    /** Whether the pool has a socket of its own to look at. */
    boolean isWatched() {
        return this != OWN_SOCKET_FACTORY && this != WRAPPED_DATA_SOURCE;
    }

    void lead(MillpondDataSource pool, Sandbox box, int port) throws SQLException {
        String url = box.url(port);
        switch (this) {
            case TCP -> pool.setJdbcUrl(url);
            case TLS -> pool.setJdbcUrl(box.tlsUrl(port));
            case UNIX_SOCKET -> {
                box.cacheLogin();
                pool.setJdbcUrl(url);
                pool.setUnixSocket(box.server.unixSocket().toString());
            }
            case OWN_SOCKET_FACTORY ->
                pool.setJdbcUrl(url + "&socketFactory="
                        + (box.db == Db.MYSQL ? OwnMySqlFactory.class : OwnFactory.class).getName());
            case WRAPPED_DATA_SOURCE -> pool.setDataSource(dataSource(box.db, url));
        }
    }

    static DataSource dataSource(Db db, String url) throws SQLException {
        if (db == Db.POSTGRESQL) {
            var source = new PGSimpleDataSource();
            source.setUrl(url);
            return source;
        }
        if (db == Db.MYSQL) {
            var source = new MysqlDataSource();
            source.setUrl(url);
            return source;
        }
        return new MariaDbDataSource(url);
    }

    /** An application's factory for MySQL's driver. */
    public static final class OwnMySqlFactory extends StandardSocketFactory {
        @Override
        protected Socket createSocket(PropertySet properties) {
            return new OwnFactory().createSocket();
        }
    }

    /** An application's factory for the other drivers, which connect their sockets themselves. */
    public static final class OwnFactory extends SocketFactory {
        @Override
        public Socket createSocket() {
            OWN_SOCKETS.incrementAndGet();
            return new Socket();
        }

        @Override
        public Socket createSocket(String host, int port) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Socket createSocket(InetAddress host, int port) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Socket createSocket(String host, int port, InetAddress localHost, int localPort) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) {
            throw new UnsupportedOperationException();
        }
    }
}
