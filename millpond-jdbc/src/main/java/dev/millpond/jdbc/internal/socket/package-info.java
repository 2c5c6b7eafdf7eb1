/** Socket factories that let the pool watch a driver's sockets. */
package dev.millpond.jdbc.internal.socket;
