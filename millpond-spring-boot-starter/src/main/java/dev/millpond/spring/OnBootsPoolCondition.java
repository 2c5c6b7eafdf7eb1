package dev.millpond.spring;

import static dev.millpond.spring.DataSourceSettings.HIKARI;
import static dev.millpond.spring.DataSourceSettings.OURS;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Objects;
import java.util.Optional;
import javax.sql.DataSource;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.EmbeddedDatabaseConnection;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.ConfigurationCondition;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Matches when the application leaves the choice of a pool to Boot, and would still start with another. */
final class OnBootsPoolCondition extends SpringBootCondition implements ConfigurationCondition {
    private static final String HIKARI_POOL = "com.zaxxer.hikari.HikariDataSource";

    @Override
    public ConfigurationPhase getConfigurationPhase() {
        return ConfigurationPhase.REGISTER_BEAN;
    }

    @Override
    public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
        ClassLoader loader = context.getClassLoader();
        BootJdbc boot = BootJdbc.find(loader).orElse(null);
        if (boot == null) {
            return ConditionOutcome.noMatch("Boot's JDBC support is not on the class path");
        }
        ConfigurableListableBeanFactory beans = Objects.requireNonNull(context.getBeanFactory());
        if (ConditionEvaluationReport.get(beans).getExclusions().contains(boot.autoConfiguration())) {
            return ConditionOutcome.noMatch("DataSourceAutoConfiguration is excluded");
        }
        Binder binder = Binder.get(context.getEnvironment());
        if (DataSourceBuilder.findType(loader) == null
                && EmbeddedDatabaseConnection.get(loader) == EmbeddedDatabaseConnection.NONE
                && DataSourceSettings.general(binder, "url") == null
                && new PropertyBlock(binder, OURS).settings.isEmpty()
                && new PropertyBlock(binder, HIKARI).settings.isEmpty()
                && beans.getBeanNamesForType(boot.detailsType(), true, false).length == 0) {
            return ConditionOutcome.noMatch("there is no database to connect to, and Boot would make no pool");
        }
        return objection(beans, context.getEnvironment())
                .map(ConditionOutcome::noMatch)
                .orElseGet(() -> ConditionOutcome.match("no other pool is asked for"));
    }

    /** Why Boot's own pool stays, and what to do about it. */
    static Optional<String> objection(ConfigurableListableBeanFactory beans, Environment environment) {
        Binder binder = Binder.get(environment);
        if (!binder.bind(OURS + ".enabled", Boolean.class).orElseGet(() -> true)) {
            return Optional.of(OURS + ".enabled is false. Remove that to switch.");
        }
        String type = environment.getProperty("spring.datasource.type", "").strip();
        if (type.equals(MillpondDataSource.class.getName())) {
            return Optional.empty();
        }
        if (!type.isEmpty()) {
            return Optional.of("spring.datasource.type asks for " + type + ". Remove that to switch.");
        }
        Class<? extends DataSource> boots = DataSourceBuilder.findType(beans.getBeanClassLoader());
        if (boots == null) {
            return Optional.empty();
        }
        if (!boots.getName().equals(HIKARI_POOL)) {
            for (String prefix : DataSourceSettings.OTHER_POOLS) {
                if (!new PropertyBlock(binder, prefix).isEmpty()) {
                    return Optional.of(prefix + ".* would lose its effect. Rewrite it under " + OURS + " to switch.");
                }
            }
        }
        return new PoolInjections(beans, boots)
                .firstBean()
                .map(name -> "the bean '" + name + "' asks for a " + boots.getSimpleName()
                        + ". Have it ask for a DataSource to switch.");
    }
}
