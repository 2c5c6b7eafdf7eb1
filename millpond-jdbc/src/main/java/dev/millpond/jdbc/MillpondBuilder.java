package dev.millpond.jdbc;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.function.Supplier;
import javax.sql.DataSource;

/**
 * Builds one {@link MillpondDataSource}, with times as {@link Duration}s.
 *
 * {@snippet :
 * MillpondDataSource db = MillpondDataSource.builder()
 *         .url("jdbc:postgresql://localhost/shop")
 *         .connectionTimeout(Duration.ofSeconds(2))
 *         .build();
 * }
 */
public final class MillpondBuilder {
    private final MillpondDataSource target = new MillpondDataSource();

    MillpondBuilder() {}

    /** See {@link MillpondConfig#load(Path)}. Later calls override what the file sets. */
    public MillpondBuilder load(Path file) {
        target.load(file);
        return this;
    }

    /** See {@link MillpondConfig#load(Properties)}. */
    public MillpondBuilder load(Properties properties) {
        target.load(properties);
        return this;
    }

    /** See {@link MillpondConfig#setJdbcUrl}. */
    public MillpondBuilder url(String url) {
        target.setJdbcUrl(url);
        return this;
    }

    /** See {@link MillpondConfig#setDataSource}. */
    public MillpondBuilder dataSource(DataSource dataSource) {
        target.setDataSource(dataSource);
        return this;
    }

    /** See {@link MillpondConfig#setUnixSocket}. */
    public MillpondBuilder unixSocket(Path unixSocket) {
        target.setUnixSocket(unixSocket.toString());
        return this;
    }

    /** See {@link MillpondConfig#setUsername}. */
    public MillpondBuilder username(String username) {
        target.setUsername(username);
        return this;
    }

    /** See {@link MillpondConfig#setPassword}. */
    public MillpondBuilder password(String password) {
        target.setPassword(password);
        return this;
    }

    /** See {@link MillpondConfig#setCredentialsProvider}. */
    public MillpondBuilder credentialsProvider(Supplier<Credentials> credentialsProvider) {
        target.setCredentialsProvider(credentialsProvider);
        return this;
    }

    /** See {@link MillpondConfig#setPoolName}. */
    public MillpondBuilder poolName(String poolName) {
        target.setPoolName(poolName);
        return this;
    }

    /** See {@link MillpondConfig#setMaximumPoolSize}. */
    public MillpondBuilder maximumPoolSize(int maximumPoolSize) {
        target.setMaximumPoolSize(maximumPoolSize);
        return this;
    }

    /** See {@link MillpondConfig#setMinimumIdle}. */
    public MillpondBuilder minimumIdle(int minimumIdle) {
        target.setMinimumIdle(minimumIdle);
        return this;
    }

    /** See {@link MillpondConfig#setMaximumWaiters}. */
    public MillpondBuilder maximumWaiters(int maximumWaiters) {
        target.setMaximumWaiters(maximumWaiters);
        return this;
    }

    /** See {@link MillpondConfig#setConnectionTimeout}. */
    public MillpondBuilder connectionTimeout(Duration connectionTimeout) {
        target.setConnectionTimeout(millis(connectionTimeout));
        return this;
    }

    /** See {@link MillpondConfig#setValidationTimeout}. */
    public MillpondBuilder validationTimeout(Duration validationTimeout) {
        target.setValidationTimeout(millis(validationTimeout));
        return this;
    }

    /** See {@link MillpondConfig#setIdleTimeout}. */
    public MillpondBuilder idleTimeout(Duration idleTimeout) {
        target.setIdleTimeout(millis(idleTimeout));
        return this;
    }

    /** See {@link MillpondConfig#setMaxLifetime}. */
    public MillpondBuilder maxLifetime(Duration maxLifetime) {
        target.setMaxLifetime(millis(maxLifetime));
        return this;
    }

    /** See {@link MillpondConfig#setKeepaliveTime}. */
    public MillpondBuilder keepaliveTime(Duration keepaliveTime) {
        target.setKeepaliveTime(millis(keepaliveTime));
        return this;
    }

    /** See {@link MillpondConfig#setLeakDetectionThreshold}. */
    public MillpondBuilder leakDetectionThreshold(Duration leakDetectionThreshold) {
        target.setLeakDetectionThreshold(millis(leakDetectionThreshold));
        return this;
    }

    /** See {@link MillpondConfig#setReclaimLeaks}. */
    public MillpondBuilder reclaimLeaks(boolean reclaimLeaks) {
        target.setReclaimLeaks(reclaimLeaks);
        return this;
    }

    /** See {@link MillpondConfig#setAutoCommit}. */
    public MillpondBuilder autoCommit(boolean autoCommit) {
        target.setAutoCommit(autoCommit);
        return this;
    }

    /** See {@link MillpondConfig#setReadOnly}. */
    public MillpondBuilder readOnly(boolean readOnly) {
        target.setReadOnly(readOnly);
        return this;
    }

    /** See {@link MillpondConfig#setTransactionIsolation}. */
    public MillpondBuilder transactionIsolation(String transactionIsolation) {
        target.setTransactionIsolation(transactionIsolation);
        return this;
    }

    /** See {@link MillpondConfig#setCatalog}. */
    public MillpondBuilder catalog(String catalog) {
        target.setCatalog(catalog);
        return this;
    }

    /** See {@link MillpondConfig#setSchema}. */
    public MillpondBuilder schema(String schema) {
        target.setSchema(schema);
        return this;
    }

    /** See {@link MillpondConfig#setConnectionInitSql}. */
    public MillpondBuilder connectionInitSql(String connectionInitSql) {
        target.setConnectionInitSql(connectionInitSql);
        return this;
    }

    /** See {@link MillpondConfig#setSessionReset}. */
    public MillpondBuilder sessionReset(SessionReset sessionReset) {
        target.setSessionReset(sessionReset);
        return this;
    }

    /** See {@link MillpondConfig#setConnectionSharing}. */
    public MillpondBuilder connectionSharing(boolean connectionSharing) {
        target.setConnectionSharing(connectionSharing);
        return this;
    }

    /** See {@link MillpondConfig#setPipelining}. */
    public MillpondBuilder pipelining(boolean pipelining) {
        target.setPipelining(pipelining);
        return this;
    }

    /** See {@link MillpondConfig#setHarmlessRoutines}. */
    public MillpondBuilder harmlessRoutines(String... names) {
        target.setHarmlessRoutines(List.of(names));
        return this;
    }

    /** See {@link MillpondConfig#setReadConnections}. */
    public MillpondBuilder readConnections(int readConnections) {
        target.setReadConnections(readConnections);
        return this;
    }

    /** Adds one replica. See {@link MillpondConfig#setReplicaUrls}. */
    public MillpondBuilder replica(String url) {
        var urls = new ArrayList<>(target.getReplicaUrls());
        urls.addAll(ReplicaPools.urls(List.of(url)));
        target.setReplicaUrls(urls);
        return this;
    }

    /** See {@link MillpondConfig#setReplicaLag}. */
    public MillpondBuilder replicaLag(Duration replicaLag) {
        target.setReplicaLag(millis(replicaLag));
        return this;
    }

    /** See {@link MillpondConfig#setRegisterMbeans}. */
    public MillpondBuilder registerMbeans(boolean registerMbeans) {
        target.setRegisterMbeans(registerMbeans);
        return this;
    }

    /** See {@link MillpondConfig#addDataSourceProperty}. */
    public MillpondBuilder driverProperty(String name, Object value) {
        target.addDataSourceProperty(name, value);
        return this;
    }

    /**
     * The data source, which connects on first use.
     *
     * @throws IllegalArgumentException if the settings do not fit together
     */
    public MillpondDataSource build() {
        target.validate();
        return target;
    }

    /** Rounds up, since zero milliseconds means "never". */
    static long millis(Duration time) {
        return time.isPositive() ? Math.max(1, time.toMillis()) : time.toMillis();
    }
}
