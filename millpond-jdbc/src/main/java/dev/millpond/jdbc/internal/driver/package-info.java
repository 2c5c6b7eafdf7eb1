/** One {@link dev.millpond.jdbc.internal.driver.Profile} for each driver, with all that is particular to it. */
package dev.millpond.jdbc.internal.driver;
