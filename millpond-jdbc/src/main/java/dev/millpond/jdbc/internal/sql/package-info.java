/**
 * Tells from its text what a piece of SQL can do to a session. Reset, reconnect, connection sharing and pipelined
 * reads all decide by the answer of {@link dev.millpond.jdbc.internal.sql.SqlClassifier}.
 */
package dev.millpond.jdbc.internal.sql;
