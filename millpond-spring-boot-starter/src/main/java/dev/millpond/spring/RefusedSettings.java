package dev.millpond.spring;

import java.util.List;
import org.springframework.boot.diagnostics.AbstractFailureAnalyzer;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Stops the application from starting, and names every setting at fault. */
final class RefusedSettings extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    RefusedSettings(List<String> faults) {
        super("Millpond cannot honour these settings:\n    " + String.join("\n    ", faults));
    }

    /** Has Boot print the list in place of a stack trace, or of its own report on a failed binding. */
    @Order(Ordered.HIGHEST_PRECEDENCE)
    static final class Analyzer extends AbstractFailureAnalyzer<RefusedSettings> {
        @Override
        protected FailureAnalysis analyze(Throwable failure, RefusedSettings cause) {
            return new FailureAnalysis(
                    cause.getMessage(),
                    "Correct or remove them. To go back to the previous pool, set " + DataSourceSettings.OURS
                            + ".enabled=false.",
                    cause);
        }
    }
}
