package dev.millpond.jdbc.internal.session;

import dev.millpond.jdbc.internal.driver.Dialect;

/**
 * Knows, with no round trip, whether a session has a transaction open. Only PostgreSQL's driver always knows. For the
 * others this combines their word with what has been sent, and errs towards "open".
 */
final class TransactionWatch {
    private final Dialect dialect;

    /** Something was done that can open a transaction, and nothing since is known to have ended it. */
    private boolean mayHaveBegun;
    /** Whether the statement about to be sent can open one. */
    private boolean nextMayBegin;
    /** Whether the last call can have left one open. After an error the drivers' word is worthless, so this counts. */
    private boolean openIfFailed;

    private boolean lastCallFailed;

    /** Under auto-commit, whether the last reply that the driver remembered showed one that SQL had begun. */
    private boolean seenOpen;

    /** Whether the server may have committed a part of what the holder takes for one transaction. */
    boolean partlyCommitted;

    TransactionWatch(Dialect dialect) {
        this.dialect = dialect;
    }

    /** A {@code dirty} session has run SQL that may begin a transaction unseen, such as a procedure. */
    boolean isOpen(boolean autoCommit, boolean dirty) {
        return switch (dialect.transaction()) {
            case OPEN -> true;
            case NONE -> false;
            case PROBABLY_OPEN -> lastCallFailed ? openIfFailed : mayHaveBegun || dirty;
            case PROBABLY_NONE ->
                lastCallFailed ? openIfFailed : autoCommit ? seenOpen && dialect.mayHaveForgottenReply() : mayHaveBegun;
            case UNKNOWN -> mayHaveBegun;
        };
    }

    /** Whether the server may count none where {@link #isOpen} does. */
    boolean mayBeEmpty() {
        Dialect.Transaction word = dialect.transaction();
        return word == Dialect.Transaction.PROBABLY_NONE
                || (word == Dialect.Transaction.PROBABLY_OPEN && lastCallFailed);
    }

    boolean mayHaveBegun() {
        return mayHaveBegun;
    }

    /** Notes a part of what is about to be sent, which {@code joins} or begins a transaction, or is {@code opaque}. */
    void note(boolean joins, boolean opaque) {
        if (joins || opaque) {
            mayHaveBegun |= joins;
            nextMayBegin = true;
        }
    }

    void sending(boolean autoCommit, boolean dirty) {
        if (dirty || !isBlank()) {
            openIfFailed = nextMayBegin || ((mayHaveBegun || dirty) && isOpen(autoCommit, dirty));
            nextMayBegin = false;
        }
    }

    void answered(boolean succeeded) {
        if (lastCallFailed == succeeded) {
            lastCallFailed = !succeeded;
        }
    }

    /** Call after a statement has succeeded under auto-commit. */
    void noteReply(boolean dirty) {
        if ((mayHaveBegun || dirty) && !dialect.mayHaveForgottenReply()) {
            seenOpen = dialect.transaction() == Dialect.Transaction.PROBABLY_OPEN;
            // A later call that is no statement may fail too, and cannot reopen what this one has ended.
            openIfFailed &= seenOpen || dirty || dialect.hasUnreadResults();
        }
    }

    /** Notes a call, other than a statement, that joins the transaction. */
    void joined() {
        mayHaveBegun = true;
        openIfFailed = true;
    }

    /** JDBC's commit and rollback may do nothing under auto-commit. */
    void ended(boolean autoCommit) {
        partlyCommitted = false;
        mayHaveBegun &= autoCommit;
        openIfFailed &= autoCommit;
        seenOpen &= autoCommit;
        lastCallFailed &= autoCommit && !openIfFailed;
    }

    void forget() {
        if (!isBlank()) {
            mayHaveBegun = false;
            nextMayBegin = false;
            openIfFailed = false;
            lastCallFailed = false;
            seenOpen = false;
            partlyCommitted = false;
        }
    }

    private boolean isBlank() {
        return !(mayHaveBegun || nextMayBegin || openIfFailed || lastCallFailed || seenOpen || partlyCommitted);
    }
}
