/** Pipelined reads. {@link dev.millpond.jdbc.read.Lanes} explains the design. */
package dev.millpond.jdbc.read;
