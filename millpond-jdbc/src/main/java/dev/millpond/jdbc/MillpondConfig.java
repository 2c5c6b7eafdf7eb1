package dev.millpond.jdbc;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link MillpondDataSource}, as JavaBean properties with HikariCP's names, meanings and defaults.
 * They are fixed once the pool has started, unless a setter says otherwise. A setter refuses an invalid value
 * with an {@link IllegalArgumentException}.
 */
public abstract class MillpondConfig {
    private final Properties dataSourceProperties = new Properties();
    private @Nullable String jdbcUrl;
    private @Nullable String driverClassName;
    private @Nullable DataSource dataSource;
    private @Nullable String dataSourceClassName;
    private @Nullable String dataSourceJNDI;
    private @Nullable String unixSocket;
    private volatile @Nullable String username;
    private volatile @Nullable String password;
    private @Nullable Supplier<Credentials> credentialsProvider;
    private @Nullable String poolName;
    private volatile int maximumPoolSize = 10;
    private volatile int minimumIdle = -1;
    private int maximumWaiters = 1_000_000;
    private volatile long connectionTimeout = 30_000;
    private long validationTimeout = 5_000;
    private long idleTimeout = 600_000;
    private long maxLifetime = 1_800_000;
    private long keepaliveTime = 120_000;
    private long leakDetectionThreshold;
    private boolean reclaimLeaks;
    private long initializationFailTimeout = 1;
    private boolean autoCommit = true;
    private boolean readOnly;
    private @Nullable String transactionIsolation;
    private @Nullable String catalog;
    private @Nullable String schema;
    private @Nullable String connectionInitSql;
    private @Nullable String connectionTestQuery;
    private SessionReset sessionReset = SessionReset.DETECTED;
    private boolean connectionSharing;
    private boolean pipelining;
    private List<String> harmlessRoutines = List.of();
    private int readConnections = 4;
    private List<String> replicaUrls = List.of();
    private long replicaLag;
    private boolean isolateInternalQueries;
    private boolean allowPoolSuspension;
    private boolean registerMbeans;
    private boolean watchedForJmx;

    MillpondConfig() {}

    abstract boolean isStarted();

    abstract void limitsChanged();

    abstract void credentialsChanged();

    /**
     * Sets one setting by name. Case, dashes and underscores in the name do not matter, and {@code dataSource.NAME} is
     * a property of the driver. The value is text, such as {@code 30s} or {@code true}, or has the setter's own type.
     *
     * @throws IllegalArgumentException if the name is unknown, is a HikariCP setting that cannot be honoured, or the
     *     value is invalid
     */
    public void set(String name, Object value) {
        Binding.set(this, name, Objects.requireNonNull(value, name));
    }

    /**
     * Sets each entry, defaults included, by the names that {@link #set} takes. Entries mean what they mean on
     * HikariCP: a value that it would adjust is adjusted, with a warning.
     *
     * @throws IllegalArgumentException naming every entry that was refused. The others have been set.
     */
    public void load(Properties properties) {
        new PropertiesFile(this, "the properties").load(properties);
    }

    /** Loads a properties file in UTF-8, such as one written for HikariCP. */
    public void load(Path file) {
        load(file, StandardCharsets.UTF_8);
    }

    /**
     * Loads a properties file. Spaces at the end of a line count only when escaped.
     *
     * @throws IllegalArgumentException naming every line that was refused. The others have been set.
     * @throws java.io.UncheckedIOException if the file cannot be read
     */
    public void load(Path file, Charset charset) {
        new PropertiesFile(this, file.toString()).load(file, charset);
    }

    /** Loads the UTF-8 properties file of this name or, if there is none, the resource on the class path. */
    public void load(String fileOrResource) {
        new PropertiesFile(this, fileOrResource).loadFileOrResource();
    }

    /**
     * Checks, without connecting, that the settings fit together. Starting the pool does this too.
     *
     * @throws IllegalArgumentException if they do not
     */
    public void validate() {
        Startup.validate(this);
    }

    /** The same as {@link #getJdbcUrl}. */
    public @Nullable String getUrl() {
        return jdbcUrl;
    }

    /** The same as {@link #setJdbcUrl}, under the name that Spring Boot looks for. */
    public void setUrl(@Nullable String url) {
        setJdbcUrl(url);
    }

    /** The driver's properties. Changes to the result count until the pool starts. */
    public Properties getDataSourceProperties() {
        return dataSourceProperties;
    }

    /** Adds to the driver's properties. */
    public void setDataSourceProperties(Properties properties) {
        dataSourceProperties.putAll(beforeStart("dataSourceProperties", properties));
    }

    /** Sets one of the driver's properties, such as {@code characterEncoding}. */
    public void addDataSourceProperty(String name, Object value) {
        dataSourceProperties.put(name, beforeStart("dataSourceProperties", value));
    }

    /** See {@link #setJdbcUrl}. */
    public @Nullable String getJdbcUrl() {
        return jdbcUrl;
    }

    /** The JDBC URL. */
    public void setJdbcUrl(@Nullable String jdbcUrl) {
        this.jdbcUrl = beforeStart("jdbcUrl", jdbcUrl);
    }

    /** See {@link #setDriverClassName}. */
    public @Nullable String getDriverClassName() {
        return driverClassName;
    }

    /** The driver. By default it is found from the URL. */
    public void setDriverClassName(@Nullable String driverClassName) {
        this.driverClassName = beforeStart("driverClassName", driverClassName);
    }

    /** See {@link #setDataSource}. */
    public @Nullable DataSource getDataSource() {
        return dataSource;
    }

    /** A {@code DataSource} to open connections with, instead of a URL. */
    public void setDataSource(@Nullable DataSource dataSource) {
        this.dataSource = beforeStart("dataSource", dataSource);
    }

    /** See {@link #setDataSourceClassName}. */
    public @Nullable String getDataSourceClassName() {
        return dataSourceClassName;
    }

    /** A {@code DataSource} class to create and to give the data source properties, instead of a URL. */
    public void setDataSourceClassName(@Nullable String dataSourceClassName) {
        this.dataSourceClassName = beforeStart("dataSourceClassName", dataSourceClassName);
    }

    /** See {@link #setDataSourceJNDI}. */
    public @Nullable String getDataSourceJNDI() {
        return dataSourceJNDI;
    }

    /** The JNDI name of a {@code DataSource} to open connections with, instead of a URL. */
    public void setDataSourceJNDI(@Nullable String dataSourceJNDI) {
        this.dataSourceJNDI = beforeStart("dataSourceJNDI", dataSourceJNDI);
    }

    /** See {@link #setUnixSocket}. */
    public @Nullable String getUnixSocket() {
        return unixSocket;
    }

    /** The socket file of a PostgreSQL, MariaDB or MySQL server, used in place of the URL's host and port. */
    public void setUnixSocket(@Nullable String unixSocket) {
        this.unixSocket = beforeStart("unixSocket", unixSocket);
    }

    /** See {@link #setUsername}. */
    public @Nullable String getUsername() {
        return username;
    }

    /** The user. It can be changed while the pool runs, for later logins. */
    public void setUsername(@Nullable String username) {
        this.username = username;
        credentialsChanged();
    }

    /** See {@link #setPassword}. */
    public @Nullable String getPassword() {
        return password;
    }

    /** The password. It can be changed while the pool runs, for later logins. */
    public void setPassword(@Nullable String password) {
        this.password = password;
        credentialsChanged();
    }

    /** See {@link #setCredentialsProvider}. */
    public @Nullable Supplier<Credentials> getCredentialsProvider() {
        return credentialsProvider;
    }

    /** Asked at each login, in place of the user name and password. */
    public void setCredentialsProvider(@Nullable Supplier<Credentials> credentialsProvider) {
        this.credentialsProvider = beforeStart("credentialsProvider", credentialsProvider);
    }

    /** See {@link #setPoolName}. */
    public @Nullable String getPoolName() {
        return poolName;
    }

    /** The name in errors, logs and metrics. By default one is made up. */
    public void setPoolName(@Nullable String poolName) {
        this.poolName = beforeStart("poolName", poolName);
    }

    /** See {@link #setMaximumPoolSize}. */
    public int getMaximumPoolSize() {
        return maximumPoolSize;
    }

    /** The limit on connections. Default 10. It can be changed while the pool runs. */
    public void setMaximumPoolSize(int maximumPoolSize) {
        atLeast("maximumPoolSize", maximumPoolSize, 1);
        this.maximumPoolSize = maximumPoolSize;
        limitsChanged();
    }

    /** See {@link #setMinimumIdle}. */
    public int getMinimumIdle() {
        return minimumIdle == -1 ? maximumPoolSize : minimumIdle;
    }

    /**
     * How many idle connections to keep ready. By default, or at -1, the maximum. It can be changed while the pool
     * runs.
     */
    public void setMinimumIdle(int minimumIdle) {
        atLeast("minimumIdle", minimumIdle, -1);
        this.minimumIdle = minimumIdle;
        limitsChanged();
    }

    /** See {@link #setMaximumWaiters}. */
    public int getMaximumWaiters() {
        return maximumWaiters;
    }

    /** How many callers may wait for a connection. More are refused at once. Default one million. */
    public void setMaximumWaiters(int maximumWaiters) {
        atLeast("maximumWaiters", maximumWaiters, 1);
        this.maximumWaiters = beforeStart("maximumWaiters", maximumWaiters);
    }

    /** See {@link #setConnectionTimeout}. */
    public long getConnectionTimeout() {
        return connectionTimeout;
    }

    /**
     * How many milliseconds a caller waits for a connection. Default 30,000; 0 is for ever. It can be changed while
     * the pool runs.
     */
    public void setConnectionTimeout(long connectionTimeout) {
        atLeast("connectionTimeout", connectionTimeout, 0);
        this.connectionTimeout = connectionTimeout;
        limitsChanged();
    }

    /** See {@link #setValidationTimeout}. */
    public long getValidationTimeout() {
        return validationTimeout;
    }

    /** How many milliseconds a check or a session reset may take. Default 5,000. */
    public void setValidationTimeout(long validationTimeout) {
        atLeast("validationTimeout", validationTimeout, 1);
        this.validationTimeout = beforeStart("validationTimeout", validationTimeout);
    }

    /** See {@link #setIdleTimeout}. */
    public long getIdleTimeout() {
        return idleTimeout;
    }

    /** After how many idle milliseconds a connection above the minimum is closed. Default 600,000; 0 is never. */
    public void setIdleTimeout(long idleTimeout) {
        atLeast("idleTimeout", idleTimeout, 0);
        this.idleTimeout = beforeStart("idleTimeout", idleTimeout);
    }

    /** See {@link #setMaxLifetime}. */
    public long getMaxLifetime() {
        return maxLifetime;
    }

    /** At about what age, in milliseconds, a connection is replaced. Default 1,800,000; 0 is never. */
    public void setMaxLifetime(long maxLifetime) {
        atLeast("maxLifetime", maxLifetime, 0);
        this.maxLifetime = beforeStart("maxLifetime", maxLifetime);
    }

    /** See {@link #setKeepaliveTime}. */
    public long getKeepaliveTime() {
        return keepaliveTime;
    }

    /** Every how many milliseconds an idle connection is checked. Default 120,000; 0 is never. */
    public void setKeepaliveTime(long keepaliveTime) {
        atLeast("keepaliveTime", keepaliveTime, 0);
        this.keepaliveTime = beforeStart("keepaliveTime", keepaliveTime);
    }

    /** See {@link #setLeakDetectionThreshold}. */
    public long getLeakDetectionThreshold() {
        return leakDetectionThreshold;
    }

    /** After how many milliseconds a held connection is logged with the stack of its borrow. Default 0: off. */
    public void setLeakDetectionThreshold(long leakDetectionThreshold) {
        atLeast("leakDetectionThreshold", leakDetectionThreshold, 0);
        this.leakDetectionThreshold = beforeStart("leakDetectionThreshold", leakDetectionThreshold);
    }

    /** See {@link #setReclaimLeaks}. */
    public boolean isReclaimLeaks() {
        return reclaimLeaks;
    }

    /** Whether a connection held past the leak detection threshold is rolled back and closed. Default false. */
    public void setReclaimLeaks(boolean reclaimLeaks) {
        this.reclaimLeaks = beforeStart("reclaimLeaks", reclaimLeaks);
    }

    /** See {@link #setInitializationFailTimeout}. */
    public long getInitializationFailTimeout() {
        return initializationFailTimeout;
    }

    /**
     * Until the first login succeeds, callers wait this many milliseconds, even past the connection timeout, and then get
     * its error. Default 1; with 0 or less they wait out the connection timeout.
     */
    public void setInitializationFailTimeout(long initializationFailTimeout) {
        this.initializationFailTimeout = beforeStart("initializationFailTimeout", initializationFailTimeout);
    }

    /** See {@link #setAutoCommit}. */
    public boolean isAutoCommit() {
        return autoCommit;
    }

    /** The auto-commit mode of a borrowed connection. Default true. */
    public void setAutoCommit(boolean autoCommit) {
        this.autoCommit = beforeStart("autoCommit", autoCommit);
    }

    /** See {@link #setReadOnly}. */
    public boolean isReadOnly() {
        return readOnly;
    }

    /** Whether a borrowed connection is read-only. Default false. */
    public void setReadOnly(boolean readOnly) {
        this.readOnly = beforeStart("readOnly", readOnly);
    }

    /** See {@link #setTransactionIsolation}. */
    public @Nullable String getTransactionIsolation() {
        return transactionIsolation;
    }

    /**
     * The isolation level of a borrowed connection, such as {@code TRANSACTION_READ_COMMITTED}. By default the
     * driver's.
     */
    public void setTransactionIsolation(@Nullable String transactionIsolation) {
        this.transactionIsolation = beforeStart("transactionIsolation", transactionIsolation);
    }

    /** See {@link #setCatalog}. */
    public @Nullable String getCatalog() {
        return catalog;
    }

    /** The catalog of a borrowed connection. By default the driver's. */
    public void setCatalog(@Nullable String catalog) {
        this.catalog = beforeStart("catalog", catalog);
    }

    /** See {@link #setSchema}. */
    public @Nullable String getSchema() {
        return schema;
    }

    /** The schema of a borrowed connection. By default the driver's. */
    public void setSchema(@Nullable String schema) {
        this.schema = beforeStart("schema", schema);
    }

    /** See {@link #setConnectionInitSql}. */
    public @Nullable String getConnectionInitSql() {
        return connectionInitSql;
    }

    /** SQL to run on each new session, and again after each session reset. */
    public void setConnectionInitSql(@Nullable String connectionInitSql) {
        this.connectionInitSql = beforeStart("connectionInitSql", connectionInitSql);
    }

    /** See {@link #setConnectionTestQuery}. */
    public @Nullable String getConnectionTestQuery() {
        return connectionTestQuery;
    }

    /** A query that checks a connection, for a driver whose {@code isValid} does not. */
    public void setConnectionTestQuery(@Nullable String connectionTestQuery) {
        this.connectionTestQuery = beforeStart("connectionTestQuery", connectionTestQuery);
    }

    /** See {@link #setSessionReset}. */
    public SessionReset getSessionReset() {
        return sessionReset;
    }

    /** When state that was changed through SQL is cleared. Default {@code DETECTED}. */
    public void setSessionReset(SessionReset sessionReset) {
        this.sessionReset = beforeStart("sessionReset", sessionReset);
    }

    /** See {@link #setConnectionSharing}. */
    public boolean isConnectionSharing() {
        return connectionSharing;
    }

    /**
     * Whether a connection takes a physical one only while a statement, an open result or a transaction needs it.
     * Default false.
     */
    public void setConnectionSharing(boolean connectionSharing) {
        this.connectionSharing = beforeStart("connectionSharing", connectionSharing);
    }

    /** See {@link #setPipelining}. */
    public boolean isPipelining() {
        return pipelining;
    }

    /**
     * Whether plain reads that would have to wait for a connection share round trips on the {@linkplain
     * #setReadConnections read connections}, where one may run twice. Includes {@linkplain #setConnectionSharing
     * connection sharing}. Default false.
     */
    public void setPipelining(boolean pipelining) {
        this.pipelining = beforeStart("pipelining", pipelining);
    }

    /** See {@link #setHarmlessRoutines}. */
    public List<String> getHarmlessRoutines() {
        return harmlessRoutines;
    }

    /** Functions and procedures that leave nothing in the session, although the pool cannot see that. Default none. */
    public void setHarmlessRoutines(List<String> harmlessRoutines) {
        this.harmlessRoutines = List.copyOf(beforeStart("harmlessRoutines", harmlessRoutines));
    }

    /** See {@link #setReadConnections}. */
    public int getReadConnections() {
        return readConnections;
    }

    /** How many connections of their own pipelined reads may open. Default 4. */
    public void setReadConnections(int readConnections) {
        atLeast("readConnections", readConnections, 1);
        this.readConnections = beforeStart("readConnections", readConnections);
    }

    /** See {@link #setReplicaUrls}. */
    public List<String> getReplicaUrls() {
        return replicaUrls;
    }

    /**
     * The JDBC URL of each read replica, which gets a pool with this one's login and settings. Read-only connections
     * and {@link MillpondDataSource#read} go to a replica that has every commit this data source has acknowledged, and
     * otherwise to the primary. Default none.
     */
    public void setReplicaUrls(List<String> replicaUrls) {
        this.replicaUrls = ReplicaPools.urls(beforeStart("replicaUrls", replicaUrls));
    }

    /** See {@link #setReplicaLag}. */
    public long getReplicaLag() {
        return replicaLag;
    }

    /** A read on a replica may lack the commits of this many milliseconds, and then never waits for one. Default 0. */
    public void setReplicaLag(long replicaLag) {
        atLeast("replicaLag", replicaLag, 0);
        this.replicaLag = beforeStart("replicaLag", replicaLag);
    }

    /** See {@link #setIsolateInternalQueries}. */
    public boolean isIsolateInternalQueries() {
        return isolateInternalQueries;
    }

    /** Has no effect: the pool's own queries never join a caller's transaction. */
    public void setIsolateInternalQueries(boolean isolateInternalQueries) {
        this.isolateInternalQueries = beforeStart("isolateInternalQueries", isolateInternalQueries);
    }

    /** See {@link #setAllowPoolSuspension}. */
    public boolean isAllowPoolSuspension() {
        return allowPoolSuspension;
    }

    /** Has no effect: suspension is always allowed, and costs nothing. */
    public void setAllowPoolSuspension(boolean allowPoolSuspension) {
        this.allowPoolSuspension = beforeStart("allowPoolSuspension", allowPoolSuspension);
    }

    /** See {@link #setRegisterMbeans}. */
    public boolean isRegisterMbeans() {
        return registerMbeans;
    }

    /** Whether the pools beneath this data source appear in JMX. See {@link dev.millpond.pool.PoolJmx}. Default false. */
    public void setRegisterMbeans(boolean registerMbeans) {
        this.registerMbeans = beforeStart("registerMbeans", registerMbeans);
        if (registerMbeans && !watchedForJmx && this instanceof MillpondDataSource source) {
            watchedForJmx = true;
            Management.watch(source);
        }
    }

    private <V extends @Nullable Object> V beforeStart(String setting, V value) {
        if (isStarted()) {
            throw new IllegalStateException(setting + " cannot be changed once the pool has started.");
        }
        return value;
    }

    private static void atLeast(String setting, long value, long least) {
        if (value < least) {
            throw new IllegalArgumentException(setting + " is " + value + ", but must be at least " + least + ".");
        }
    }
}
