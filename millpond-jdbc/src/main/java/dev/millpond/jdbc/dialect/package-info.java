/** What differs between databases and their drivers. */
package dev.millpond.jdbc.dialect;
