/** Pipelined reads, beside the same queries through pools and through Vert.x's pipelined client. */
package dev.millpond.bench.read;
