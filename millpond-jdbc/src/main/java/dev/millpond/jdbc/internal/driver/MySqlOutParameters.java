package dev.millpond.jdbc.internal.driver;

import com.mysql.cj.jdbc.CallableStatement;
import java.lang.reflect.Field;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** The user variables in which MySQL Connector/J passes a call's {@code OUT} parameters. Its API does not name them. */
final class MySqlOutParameters {
    private final Field info = field("", "paramInfo");
    private final Field parameters = field("$CallableStatementParamInfo", "parameterList");
    private final Field isOut = field("$CallableStatementParam", "isOut");
    private final Field name = field("$CallableStatementParam", "paramName");
    private final Field index = field("$CallableStatementParam", "index");

    /** Their names, as SQL. */
    List<String> of(Statement statement) {
        var variables = new ArrayList<String>();
        try {
            Object known = statement.isWrapperFor(CallableStatement.class)
                    ? info.get(statement.unwrap(CallableStatement.class))
                    : null;
            if (known != null && parameters.get(known) instanceof List<?> all) {
                for (Object parameter : all) {
                    if (isOut.getBoolean(parameter)) {
                        String own = name.get(parameter) instanceof String given
                                ? given
                                : "nullnp" + index.getInt(parameter);
                        variables.add("@`com_mysql_jdbc_outparam_"
                                + own.substring(own.startsWith("@") ? 1 : 0).replace("`", "``") + "`");
                    }
                }
            }
        } catch (SQLException closed) {
            // It will not run either.
        } catch (IllegalAccessException e) {
            throw new LinkageError(e.toString(), e);
        }
        return variables;
    }

    private static Field field(String nested, String name) {
        try {
            Class<?> outer = CallableStatement.class;
            Field field = Class.forName(outer.getName() + nested, false, outer.getClassLoader())
                    .getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }
}
