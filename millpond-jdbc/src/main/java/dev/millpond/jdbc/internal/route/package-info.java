/** Which connection runs a read: a free session, a lane, or a session that it waits for. */
package dev.millpond.jdbc.internal.route;
