/** Spring Boot auto-configuration. Having the jar on the class path is all that an application needs. */
@NullMarked
package dev.millpond.spring;

import org.jspecify.annotations.NullMarked;
