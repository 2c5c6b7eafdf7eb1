package dev.millpond.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** A file for results. It is checked with the command line, so that a sweep of minutes does not end in a refusal. */
record ReportFile(Path path) {
    void write(String text) {
        try {
            Files.writeString(path, text);
        } catch (IOException e) {
            throw new Failure("Cannot write " + path + ": " + e);
        }
    }

    static final class Parser implements ITypeConverter<ReportFile> {
        @Override
        public ReportFile convert(String text) throws IOException {
            Path path = Path.of(text).toAbsolutePath();
            Path directory = path.resolveSibling("");
            if (Files.isDirectory(path) || !Files.isDirectory(directory)) {
                throw new TypeConversionException(text + " must be a file in a directory that exists");
            }
            if (!Files.isWritable(Files.exists(path) ? path : directory)) {
                throw new TypeConversionException("you may not write " + text);
            }
            // Two spellings of one file must be equal, and only the file system knows where "link/.." leads.
            return new ReportFile(directory.toRealPath().resolve(path.getFileName()));
        }
    }
}
