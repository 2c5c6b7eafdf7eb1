package dev.millpond.jdbc;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs a test with each {@link Db} that has a server, beside other tests. It must keep to a {@link Sandbox}. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest
@EnumSource(
        value = Db.class,
        names = {"POSTGRESQL", "MARIADB", "MYSQL"})
@Execution(ExecutionMode.CONCURRENT)
@interface OnEveryDriver {}
