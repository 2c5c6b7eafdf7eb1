/** What callers hold: logical connections, statements and results, which outlive the physical ones beneath them. */
package dev.millpond.jdbc.internal.handle;
