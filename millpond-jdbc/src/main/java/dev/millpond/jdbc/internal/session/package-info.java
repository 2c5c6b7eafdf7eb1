/** Physical connections: how they are opened, kept in the state that a caller wants, cleaned and closed. */
package dev.millpond.jdbc.internal.session;
