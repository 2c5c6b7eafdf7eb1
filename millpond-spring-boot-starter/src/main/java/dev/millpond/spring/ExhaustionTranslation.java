package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.jdbc.CannotGetJdbcConnectionException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.SQLExceptionTranslator;

/**
 * With sharing, the wait for a connection moves from {@code getConnection} to the statement, and Spring would give its
 * timeout another exception. This has {@code JdbcTemplate} beans throw the one that handlers know.
 */
final class ExhaustionTranslation implements BeanPostProcessor {
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof JdbcTemplate template
                && template.getDataSource() instanceof DataSource source
                && PoolMetadata.targets(source).map(PoolMetadata::poolBehind).anyMatch(ExhaustionTranslation::shares)) {
            SQLExceptionTranslator usual = template.getExceptionTranslator();
            template.setExceptionTranslator((task, sql, failure) -> gotNoConnection(failure)
                    ? new CannotGetJdbcConnectionException("Failed to obtain JDBC Connection", failure)
                    : usual.translate(task, sql, failure));
        }
        return bean;
    }

    private static boolean shares(@Nullable MillpondDataSource pool) {
        return pool != null && (pool.isConnectionSharing() || pool.isPipelining());
    }

    /** In an outage the pool's timeout has the state of the last failed login, which is its cause. */
    private static boolean gotNoConnection(SQLException failure) {
        return failure instanceof SQLTransientConnectionException
                && ("08001".equals(failure.getSQLState()) || failure.getCause() instanceof SQLException);
    }
}
