package dev.millpond.redis;

import java.util.ArrayList;
import java.util.List;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;

/** What one borrower has done to a connection, and how to undo it. */
final class Session {
    private boolean selected;
    private boolean watching;
    private boolean inMulti;
    private boolean usedTransaction;
    private boolean sawError;
    private boolean altered;
    private boolean lastWasExec;

    void sent(CommandKind kind) {
        lastWasExec = kind == CommandKind.EXEC;
        switch (kind) {
            case SELECT -> selected = true;
            case WATCH -> watching = usedTransaction = true;
            case MULTI -> inMulti = usedTransaction = true;
            case UNWATCH -> watching &= inMulti; // Inside MULTI it is only queued.
            case EXEC, DISCARD -> {
                watching &= !inMulti;
                inMulti = false;
            }
            case ALTERING, IMPORT, SUBSCRIBE, UNSUBSCRIBE -> altered = true;
            case ORDINARY, BLOCKING, WAIT -> {}
        }
    }

    void receivedError() {
        sawError = true;
    }

    boolean lastWasExec() {
        return lastWasExec;
    }

    boolean isInMulti() {
        return inMulti;
    }

    /** Whether there is state that no command of ours can undo. */
    boolean isAltered() {
        return altered;
    }

    /** Whether a new connection would serve the borrower just as well. */
    boolean isPristine() {
        return !altered && !selected && !mayBeInTransaction();
    }

    /** Undoes everything that is not {@linkplain #isAltered beyond undoing}, in one round trip. Throws if it cannot. */
    void undo(Wire wire, int database) {
        List<CommandArguments> commands = new ArrayList<>();
        if (mayBeInTransaction()) {
            commands.add(new CommandArguments(Command.DISCARD));
            commands.add(new CommandArguments(Command.UNWATCH));
        }
        if (selected) {
            commands.add(new CommandArguments(Command.SELECT).add(database));
        }
        commands.forEach(wire::sendCommand);
        wire.flush();
        for (CommandArguments command : commands) {
            Object reply = wire.read();
            // DISCARD fails when there was no MULTI. Had it failed inside one, UNWATCH would answer QUEUED.
            if (command.getCommand() != Command.DISCARD && !Wire.isText(reply, "OK")) {
                throw new IllegalStateException("The server refused " + command.getCommand() + " while cleaning up");
            }
        }
    }

    /** After an error reply we cannot tell which of MULTI, EXEC and the rest took effect. */
    private boolean mayBeInTransaction() {
        return inMulti || watching || (usedTransaction && sawError);
    }
}
