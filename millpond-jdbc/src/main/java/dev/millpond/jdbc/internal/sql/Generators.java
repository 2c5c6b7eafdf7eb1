package dev.millpond.jdbc.internal.sql;

/** Knows the queries by which an application shows that it generates ids itself. */
final class Generators {
    private Generators() {}

    /** @param afterNext the token after the one that follows the name */
    static boolean isSign(String verb, Token earlier, Token previous, Token name, Token afterNext) {
        if (!verb.equals("select") && !verb.equals("values") && !verb.equals("call")) {
            return false;
        }
        return switch (name.name()) {
            case "nextval" -> true;
            case "next" -> afterNext.is("for");
            // Hibernate lists the sequences as it starts. MariaDB has them among its tables.
            case "sequences" -> previous.is(".") && earlier.name().equals("information_schema");
            case "all_sequences" -> true;
            case "table_type" -> afterNext.name().equalsIgnoreCase("'sequence'");
            // Spring Batch, whose ids come from a table on MySQL.
            case "batch_job_instance" -> true;
            default -> false;
        };
    }
}
