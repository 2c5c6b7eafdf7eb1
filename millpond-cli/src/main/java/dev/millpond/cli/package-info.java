/** The {@code millpond} command: {@code load} runs coroutines through a pool, and {@code size} finds its best size. */
package dev.millpond.cli;
