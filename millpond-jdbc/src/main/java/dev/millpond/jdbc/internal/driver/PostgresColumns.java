package dev.millpond.jdbc.internal.driver;

import java.sql.SQLException;
import java.sql.Types;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.Field;
import org.postgresql.core.TypeInfo;
import org.postgresql.jdbc.PgResultSetMetaData;

/**
 * pgjdbc's description of a result, which asks the server about types and tables only when it is asked itself. By then
 * its connection may serve another caller, so this one borrows a connection for that. It is a subclass, not a wrapper,
 * because programs cast it to reach the base names.
 */
final class PostgresColumns extends PgResultSetMetaData {
    private final Lender lender;
    private @Nullable PgResultSetMetaData described;

    PostgresColumns(BaseConnection connection, Field[] fields, Lender lender) {
        super(connection, fields);
        this.lender = lender;
    }

    /** Looks up the types that the driver does not know yet, and keeps them in the columns. */
    static void learnTypes(Field[] columns, BaseConnection connection) throws SQLException {
        TypeInfo types = connection.getTypeInfo();
        for (Field column : columns) {
            if (!column.isTypeInitialized()) {
                String name = Objects.requireNonNull(types.getPGType(column.getOID()));
                column.setSQLType(types.getSQLType(name));
                column.setPGType(name);
                if (column.getSQLType() == Types.ARRAY) {
                    types.getArrayDelimiter(column.getOID());
                    String element = types.getPGType(types.getPGArrayElement(column.getOID()));
                    types.getSQLType(Objects.requireNonNull(element));
                }
            }
        }
    }

    @Override
    protected String getPGType(int column) throws SQLException {
        return typed(column).getPGType();
    }

    @Override
    protected int getSQLType(int column) throws SQLException {
        return typed(column).getSQLType();
    }

    private Field typed(int column) throws SQLException {
        Field field = getField(column);
        if (!field.isTypeInitialized()) {
            lender.lend(raw -> learnTypes(fields, raw.unwrap(BaseConnection.class)));
        }
        return field;
    }

    @Override
    public boolean isAutoIncrement(int column) throws SQLException {
        return described().isAutoIncrement(column);
    }

    @Override
    public int isNullable(int column) throws SQLException {
        return described().isNullable(column);
    }

    @Override
    public String getBaseColumnName(int column) throws SQLException {
        return described().getBaseColumnName(column);
    }

    @Override
    public String getBaseSchemaName(int column) throws SQLException {
        return described().getBaseSchemaName(column);
    }

    @Override
    public String getBaseTableName(int column) throws SQLException {
        return described().getBaseTableName(column);
    }

    /** The driver's own description, once it has asked for the tables of all columns. It does so only once. */
    private PgResultSetMetaData described() throws SQLException {
        if (described == null) {
            lender.lend(raw -> {
                var asked = new PgResultSetMetaData(raw.unwrap(BaseConnection.class), fields);
                if (fields.length > 0) {
                    asked.isNullable(1);
                }
                described = asked;
            });
        }
        return Objects.requireNonNull(described);
    }
}
