package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.sql.SQLException;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.boot.jdbc.metadata.AbstractDataSourcePoolMetadata;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** What Boot's health check, its {@code jdbc.connections.*} meters and its Hibernate set-up ask about a pool. */
final class PoolMetadata extends AbstractDataSourcePoolMetadata<MillpondDataSource> {
    private PoolMetadata(MillpondDataSource pool) {
        super(pool);
    }

    static @Nullable PoolMetadata of(DataSource dataSource) {
        MillpondDataSource pool = poolBehind(dataSource);
        return pool == null ? null : new PoolMetadata(pool);
    }

    /** The data sources that a routing one chooses among; for any other, itself. */
    static Stream<DataSource> targets(DataSource dataSource) {
        var router = DataSourceUnwrapper.unwrap(dataSource, AbstractRoutingDataSource.class);
        if (router == null) {
            return Stream.of(dataSource);
        }
        try {
            return Stream.concat(
                            router.getResolvedDataSources().values().stream(),
                            Stream.ofNullable(router.getResolvedDefaultDataSource()))
                    .flatMap(PoolMetadata::targets);
        } catch (IllegalStateException e) {
            return Stream.of(); // A subclass that keeps its targets to itself.
        }
    }

    /** Looks through delegating data sources, AOP proxies and JDBC wrappers. */
    static @Nullable MillpondDataSource poolBehind(DataSource dataSource) {
        MillpondDataSource pool = DataSourceUnwrapper.unwrap(dataSource, MillpondDataSource.class);
        try {
            // Boot asks a wrapper only for interfaces.
            return pool == null && dataSource.isWrapperFor(MillpondDataSource.class)
                    ? dataSource.unwrap(MillpondDataSource.class)
                    : pool;
        } catch (SQLException | RuntimeException e) {
            // Some data sources cannot answer, such as a routing one outside a request.
            return null;
        }
    }

    @Override
    public Integer getActive() {
        return getDataSource().stats().active();
    }

    @Override
    public Integer getIdle() {
        return getDataSource().stats().idle();
    }

    @Override
    public Integer getMax() {
        return getDataSource().getMaximumPoolSize();
    }

    @Override
    public Integer getMin() {
        return getDataSource().getMinimumIdle();
    }

    @Override
    public @Nullable String getValidationQuery() {
        return getDataSource().getConnectionTestQuery();
    }

    @Override
    public Boolean getDefaultAutoCommit() {
        return getDataSource().isAutoCommit();
    }
}
