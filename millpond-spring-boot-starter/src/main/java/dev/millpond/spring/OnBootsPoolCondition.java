package dev.millpond.spring;

import dev.millpond.jdbc.MillpondDataSource;
import java.util.Objects;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Matches when the application leaves the choice of a pool to Boot. */
final class OnBootsPoolCondition extends SpringBootCondition {
    @Override
    public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
        BootJdbc boot = BootJdbc.find(context.getClassLoader()).orElse(null);
        if (boot == null) {
            return ConditionOutcome.noMatch("Boot's JDBC support is not on the class path");
        }
        var report = ConditionEvaluationReport.get(Objects.requireNonNull(context.getBeanFactory()));
        if (report.getExclusions().contains(boot.autoConfiguration())) {
            return ConditionOutcome.noMatch("DataSourceAutoConfiguration is excluded");
        }
        String type = context.getEnvironment()
                .getProperty("spring.datasource.type", "")
                .strip();
        if (!type.isEmpty() && !type.equals(MillpondDataSource.class.getName())) {
            System.getLogger(getClass().getPackageName())
                    .log(
                            System.Logger.Level.INFO,
                            "spring.datasource.type asks for " + type + ". Remove it to use Millpond.");
            return ConditionOutcome.noMatch("spring.datasource.type is " + type);
        }
        return ConditionOutcome.match("no other pool is asked for");
    }
}
