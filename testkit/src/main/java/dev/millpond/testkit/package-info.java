/**
 * Throwaway servers, a fault relay and a do-nothing JDBC driver, for tests and benchmarks.
 *
 * <p>Everything listens on a free loopback port. Whatever is not closed is stopped and deleted when the JVM exits.
 * The environment variable {@code MILLPOND_SERVERS} names a directory of server programs to prefer to the machine's.
 * Failures of the kit itself are unchecked, so that servers can be started in field initialisers.
 */
@NullMarked
package dev.millpond.testkit;

import org.jspecify.annotations.NullMarked;
