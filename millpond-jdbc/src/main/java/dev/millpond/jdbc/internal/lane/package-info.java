/** Batches of reads. {@link dev.millpond.jdbc.internal.lane.Lanes} explains the design. */
package dev.millpond.jdbc.internal.lane;
