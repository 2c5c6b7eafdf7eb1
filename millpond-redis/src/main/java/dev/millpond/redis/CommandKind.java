package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Builder;
import redis.clients.jedis.BuilderFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.CommandFlagsRegistry;
import redis.clients.jedis.CommandFlagsRegistry.CommandFlag;
import redis.clients.jedis.CommandObject;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.StaticCommandFlagsRegistry;
import redis.clients.jedis.exceptions.JedisException;

/** What a command does to its connection. Goes by name as well as by Jedis's flag, which raw commands lack. */
enum CommandKind {
    /** Gets one prompt reply and leaves the connection as it was, so it can share one. */
    ORDINARY,
    BLOCKING,
    /** Relies on field sets that Jedis prepares on each connection. */
    IMPORT,
    /** Blocks until the earlier writes of its own connection are safe. */
    WAIT,
    SELECT,
    WATCH,
    UNWATCH,
    MULTI,
    EXEC,
    DISCARD,
    SUBSCRIBE,
    UNSUBSCRIBE,
    /** Changes the connection in a way that is not tracked, so only closing it undoes that. */
    ALTERING;

    /** Jedis's own commands, apart from those whose arguments decide. */
    private static final Map<Protocol.Command, CommandKind> KNOWN = new EnumMap<>(Protocol.Command.class);

    /** Those of them that change no data. */
    private static final Set<Protocol.Command> READS = EnumSet.noneOf(Protocol.Command.class);

    static final CommandFlagsRegistry FLAGS = StaticCommandFlagsRegistry.registry();

    static {
        for (Protocol.Command command : Protocol.Command.values()) {
            KNOWN.computeIfAbsent(command, known -> byName(upperCase(known.getRaw())));
            if (isRead(new CommandArguments(command))) {
                READS.add(command);
            }
        }
    }

    /** False only where giving up on the reply certainly leaves no change unreported. */
    static boolean mayWrite(CommandArguments command) {
        return !(command.getCommand() instanceof Protocol.Command known ? READS.contains(known) : isRead(command));
    }

    private static boolean isRead(CommandArguments command) {
        return switch (word(command, 0)) {
            case "PING", "ECHO", "TIME", "INFO", "WAIT", "WAITAOF", "MONITOR" -> true;
            case "SELECT", "UNWATCH", "DISCARD", "ASKING" -> true;
            case "FT.CURSOR" -> false; // Flagged as a read, but it consumes a page of results.
            default -> FLAGS.getFlags(command).contains(CommandFlag.READONLY);
        };
    }

    /** Whether the reply is a number or a status, whatever the data. */
    static boolean hasSmallReply(CommandObject<?> command) {
        Builder<?> decoder = command.getBuilder();
        CommandArguments arguments = command.getArguments();
        return decoder.equals(BuilderFactory.LONG)
                || decoder.equals(BuilderFactory.BOOLEAN)
                || decoder.equals(BuilderFactory.DOUBLE)
                || (arguments.getCommand() == Protocol.Command.SET && arguments.size() == 3);
    }

    static boolean isScript(CommandArguments command) {
        String name = word(command, 0);
        return name.startsWith("EVAL") || name.startsWith("FCALL");
    }

    /** Whether the reply names the connection, as CLIENT TRACKING needs for its REDIRECT. */
    static boolean revealsId(CommandArguments command) {
        boolean isClient = command.getCommand() instanceof Protocol.Command known
                ? known == Protocol.Command.CLIENT
                : word(command, 0).equals("CLIENT");
        return isClient && (word(command, 1).equals("ID") || word(command, 1).equals("INFO"));
    }

    /** Whether this command, or those behind it, may get no reply of the usual kind. */
    static boolean stopsReplies(CommandArguments command) {
        return switch (word(command, 0)) {
            case "SYNC", "PSYNC", "REPLCONF" -> true;
            case "CLIENT" -> word(command, 1).equals("REPLY");
            case "SCRIPT" -> word(command, 1).equals("DEBUG");
            default -> false;
        };
    }

    static CommandKind of(CommandArguments command) {
        CommandKind kind =
                command.getCommand() instanceof Protocol.Command known ? KNOWN.get(known) : byName(word(command, 0));
        if (kind == null) {
            kind = byArguments(command);
        }
        return kind == ORDINARY && command.isBlocking() ? BLOCKING : kind;
    }

    /** Null where the arguments decide. */
    private static @Nullable CommandKind byName(String name) {
        return switch (name) {
            case "BLPOP", "BRPOP", "BRPOPLPUSH", "BLMOVE", "BLMOVEM", "BLMPOP", "BZPOPMIN", "BZPOPMAX", "BZMPOP" ->
                BLOCKING;
            case "HIMPORT" -> IMPORT;
            case "WAIT", "WAITAOF" -> WAIT;
            case "SELECT" -> SELECT;
            case "WATCH" -> WATCH;
            case "UNWATCH" -> UNWATCH;
            case "MULTI" -> MULTI;
            case "EXEC" -> EXEC;
            case "DISCARD" -> DISCARD;
            case "SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE" -> SUBSCRIBE;
            case "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE" -> UNSUBSCRIBE;
            case "AUTH",
                    "HELLO",
                    "RESET",
                    "QUIT",
                    "READONLY",
                    "READWRITE",
                    "ASKING",
                    "MONITOR",
                    "SYNC",
                    "PSYNC",
                    "REPLCONF" -> ALTERING;
            case "CLIENT", "SCRIPT", "DEBUG", "XREAD", "XREADGROUP" -> null;
            default -> ORDINARY;
        };
    }

    private static CommandKind byArguments(CommandArguments command) {
        return switch (word(command, 0)) {
            // An allow-list, since new versions of Redis keep adding settings to CLIENT.
            case "CLIENT" ->
                switch (word(command, 1)) {
                    case "GETNAME",
                            "GETREDIR",
                            "HELP",
                            "ID",
                            "INFO",
                            "KILL",
                            "LIST",
                            "PAUSE",
                            "TRACKINGINFO",
                            "UNBLOCK",
                            "UNPAUSE" -> ORDINARY;
                    default -> ALTERING;
                };
            case "SCRIPT" -> word(command, 1).equals("DEBUG") ? ALTERING : ORDINARY;
            case "DEBUG" -> word(command, 1).equals("PROTOCOL") ? ALTERING : ORDINARY;
            default -> indexOfBlockOption(command) > 0 ? BLOCKING : ORDINARY;
        };
    }

    /** How long the server may hold a blocking command, or {@code Long.MAX_VALUE} if it has no limit that we know. */
    static long blockMillis(CommandArguments command) {
        int last = command.size() - 1;
        try {
            double millis = switch (word(command, 0)) {
                case "BLPOP", "BRPOP", "BRPOPLPUSH", "BLMOVE", "BZPOPMIN", "BZPOPMAX" -> 1000 * number(command, last);
                case "BLMPOP", "BZMPOP" -> 1000 * number(command, 1);
                case "WAIT", "WAITAOF" -> number(command, last);
                case "XREAD", "XREADGROUP" -> number(command, indexOfBlockOption(command) + 1);
                default -> 0;
            };
            return millis > 0 ? (long) Math.ceil(millis) : Long.MAX_VALUE;
        } catch (NumberFormatException e) {
            return Long.MAX_VALUE; // The server will say what is wrong with it.
        }
    }

    /** The error for a command of this kind that is sent without a connection of its own. */
    JedisException refusal(CommandArguments command) {
        String advice = switch (this) {
            case SELECT -> "Set database() on the builder, or call select() on a connection from borrow()";
            case MULTI, EXEC, DISCARD -> "Use multi()";
            case WATCH, UNWATCH -> "Use transaction(false), then watch() and multi() on it";
            case SUBSCRIBE, UNSUBSCRIBE -> "Use subscribe(), psubscribe() or ssubscribe() with a listener";
            case WAIT ->
                "It covers only the writes of its own connection, so send both through pipelined(),"
                        + " or through borrow(), which adds no key prefix";
            default -> "Set it for all connections on the builder, or send it on a connection from borrow()";
        };
        return new JedisException(
                word(command, 0) + " cannot run on a shared connection, and was not sent. " + advice + ".");
    }

    /** An argument in upper case, the command's name being the first. Empty if there is none. */
    static String word(CommandArguments command, int index) {
        return index < command.size() ? upperCase(command.get(index).getRaw()) : "";
    }

    private static double number(CommandArguments command, int index) {
        return Double.parseDouble(word(command, index));
    }

    private static int indexOfBlockOption(CommandArguments command) {
        for (int i = 1; i < command.size(); i++) {
            switch (word(command, i)) {
                case "BLOCK" -> {
                    return i;
                }
                case "STREAMS" -> {
                    return -1;
                }
                case "GROUP" -> i += 2; // A group or consumer may be named BLOCK.
                default -> {}
            }
        }
        return -1;
    }

    private static String upperCase(byte[] bytes) {
        return new String(bytes, ISO_8859_1).toUpperCase(Locale.ROOT);
    }
}
