package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.boot.jdbc.metadata.AbstractDataSourcePoolMetadata;

/** What Boot's health check, its {@code jdbc.connections.*} meters and its Hibernate set-up ask about a pool. */
final class PoolMetadata extends AbstractDataSourcePoolMetadata<MillpondDataSource> {
    private PoolMetadata(MillpondDataSource pool) {
        super(pool);
    }

    static @Nullable PoolMetadata of(DataSource dataSource) {
        MillpondDataSource pool = poolBehind(dataSource);
        return pool == null ? null : new PoolMetadata(pool);
    }

    /** Looks through delegating data sources, AOP proxies and JDBC wrappers. */
    static @Nullable MillpondDataSource poolBehind(DataSource dataSource) {
        MillpondDataSource pool = DataSourceUnwrapper.unwrap(dataSource, MillpondDataSource.class);
        try {
            // Boot asks a wrapper only for interfaces.
            return pool == null && dataSource.isWrapperFor(MillpondDataSource.class)
                    ? dataSource.unwrap(MillpondDataSource.class)
                    : pool;
        } catch (SQLException | RuntimeException _) {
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
