/** Applications as they are written for HikariCP, on Millpond with nothing changed but a setting. */
package dev.millpond.bench.app;
