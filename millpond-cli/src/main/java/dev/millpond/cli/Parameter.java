package dev.millpond.cli;

import java.math.BigInteger;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Gives the value of one placeholder for each run of the query. */
@FunctionalInterface
interface Parameter {
    Object next();

    /**
     * Reads {@code 7} as a number, {@code 1..9} as a random one in that range, and the rest, {@code 007} too, as text.
     * What looks like a range in another notation is refused, since as text it would match no row and time nothing.
     */
    final class Parser implements ITypeConverter<Parameter> {
        private static final Pattern NUMBERS = Pattern.compile("(0|-?[1-9]\\d*)(?:\\.\\.(-?\\d+))?");
        private static final Pattern NEARLY_A_RANGE = Pattern.compile(
                "(?i)[\\[({ ]*-?\\d[\\d,_]*[km]? *(\\.{2,}[=<]?|[-:~\\u2013\\u2014\\u2026]|to) *-?\\d[\\d,_]*[km]?[\\])} ]*"
                        + "|-?\\d+\\.\\..*");
        private static final String TEXT = "text:";

        @Override
        public Parameter convert(String text) {
            if (text.startsWith(TEXT)) {
                String rest = text.substring(TEXT.length());
                return () -> rest;
            }
            Matcher numbers = NUMBERS.matcher(text);
            if (!numbers.matches()) {
                if (NEARLY_A_RANGE.matcher(text).matches()) {
                    throw new TypeConversionException("'" + text + "' looks like a range. Write a range as 1..5000, or "
                            + TEXT + text + " for the text itself");
                }
                return () -> text;
            }
            if (numbers.group(2) == null && new BigInteger(text).bitLength() >= Long.SIZE) {
                return () -> text;
            }
            long least = bigint(numbers.group(1));
            long most = numbers.group(2) == null ? least : bigint(numbers.group(2));
            if (most < least) {
                throw new TypeConversionException("the range " + text + " is empty");
            }
            long bound = most == Long.MAX_VALUE ? most : most + 1;
            return () -> least == most ? least : ThreadLocalRandom.current().nextLong(least, bound);
        }

        private static long bigint(String digits) {
            try {
                return Long.parseLong(digits);
            } catch (NumberFormatException e) {
                throw new TypeConversionException(digits + " is too large for a range, whose ends are BIGINTs");
            }
        }
    }
}
