package dev.millpond.cli;

import java.io.File;
import java.sql.SQLException;
import java.util.Optional;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The file of an embedded database. Drivers create one that is missing, which would hide a mistyped path. */
record DatabaseFile(String path, boolean sqlite) {
    private static final Pattern SQLITE = Pattern.compile("(?i)jdbc:sqlite:(?:file:)?([^?]*)");
    private static final Pattern H2 = Pattern.compile("jdbc:h2:(?!\\w*[mM]em\\w*:|tcp:|ssl:)(?:file:)?([^;]*)");
    private static final Pattern OWN_CHOICE = Pattern.compile("(?i)[?&](open_mode=|mode=rwc)|;(ifexists|init)=");

    /** SQLite's default flags, READWRITE and URI, less CREATE. */
    private static final int OPEN_EXISTING = 0x02 | 0x40;

    private static final int SQLITE_CANNOT_OPEN = 14;
    private static final int H2_NOT_FOUND = 90146;

    /** Empty for a server, and where the URL itself says whether to create the file. */
    static Optional<DatabaseFile> in(String url) {
        boolean sqlite = SQLITE.matcher(url).lookingAt();
        Matcher file = (sqlite ? SQLITE : H2).matcher(url);
        return file.lookingAt() && !OWN_CHOICE.matcher(url).find()
                ? Optional.of(new DatabaseFile(file.group(1), sqlite))
                : Optional.empty();
    }

    void forbidCreation(Properties login) {
        if (sqlite) {
            login.setProperty("open_mode", Integer.toString(OPEN_EXISTING));
        } else {
            login.setProperty("IFEXISTS", "TRUE");
        }
    }

    boolean isMissing(SQLException refusal) {
        return sqlite
                ? refusal.getErrorCode() == SQLITE_CANNOT_OPEN && !new File(path).exists()
                : refusal.getErrorCode() == H2_NOT_FOUND;
    }
}
