package org.acme;

import javax.sql.DataSource;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Another starter. Boot sorts by name first, so its package must come after {@code dev.millpond}. */
@AutoConfiguration(
        beforeName = {
            "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration",
            "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration"
        })
public class DbAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    DataSource acme() {
        return new DriverManagerDataSource("jdbc:h2:mem:acme");
    }
}
