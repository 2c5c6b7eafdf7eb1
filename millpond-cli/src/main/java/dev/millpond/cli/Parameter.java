package dev.millpond.cli;

import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Gives the value of one placeholder for each run of the query. */
@FunctionalInterface
interface Parameter {
    Object next();

    /** Reads {@code 7} as a number, {@code 1..9} as a random one in that range, and the rest, {@code 007} too, as text. */
    final class Parser implements ITypeConverter<Parameter> {
        private static final Pattern NUMBERS = Pattern.compile("(0|-?[1-9]\\d{0,17})(?:\\.\\.(-?\\d{1,18}))?");

        @Override
        public Parameter convert(String text) {
            Matcher numbers = NUMBERS.matcher(text);
            if (!numbers.matches()) {
                return () -> text;
            }
            long least = Long.parseLong(numbers.group(1));
            long most = numbers.group(2) == null ? least : Long.parseLong(numbers.group(2));
            if (most < least) {
                throw new TypeConversionException("the range " + text + " is empty");
            }
            return () -> ThreadLocalRandom.current().nextLong(least, most + 1);
        }
    }
}
