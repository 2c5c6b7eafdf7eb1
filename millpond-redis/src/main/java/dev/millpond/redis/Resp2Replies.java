package dev.millpond.redis;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol.Command;
import redis.clients.jedis.Protocol.Keyword;
import redis.clients.jedis.args.Rawable;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.json.JsonProtocol.JsonCommand;
import redis.clients.jedis.search.SearchProtocol.SearchCommand;
import redis.clients.jedis.timeseries.TimeSeriesProtocol.TimeSeriesCommand;

/**
 * Fits the replies of a server that has only RESP2 to Jedis's decoders for RESP3. Jedis picks those when the client is
 * made, which is before the first connection, and all but a few of them take either. An instance follows the commands
 * and replies of one exclusive connection.
 */
final class Resp2Replies {
    private final Queue<CommandArguments> unanswered = new ArrayDeque<>();
    private final List<CommandArguments> transaction = new ArrayList<>();

    void sent(CommandArguments command) {
        unanswered.add(command);
    }

    @Nullable
    Object received(@Nullable Object reply) {
        CommandArguments command = unanswered.poll();
        if (command == null) {
            return reply;
        }
        if (command.getCommand() == Command.MULTI && Wire.isText(reply, "OK")) {
            transaction.clear();
        } else if (command.getCommand() == Command.EXEC
                && reply instanceof List<?> results
                && results.size() == transaction.size()) {
            List<@Nullable Object> adapted = new ArrayList<>();
            for (Object result : results) {
                adapted.add(adapt(transaction.get(adapted.size()), result));
            }
            return adapted;
        } else if (Wire.isText(reply, "QUEUED")) {
            transaction.add(command);
            return reply;
        }
        return adapt(command, reply);
    }

    static @Nullable Object adapt(CommandArguments command, @Nullable Object reply) {
        if (!(reply instanceof List<?> flat)) {
            return reply;
        }
        if (needsResp3(command)) {
            return new JedisDataException("The server does not speak RESP3, which this client expects in the reply to "
                    + CommandKind.word(command, 0) + ". Set protocol to RESP2.");
        }
        if (!givesPairs(command)) {
            return reply;
        }
        List<Object> pairs = new ArrayList<>();
        for (int i = 0; i + 1 < flat.size(); i += 2) {
            pairs.add(flat.subList(i, i + 2));
        }
        return pairs;
    }

    /** Only a typed call marks its keys and uses Jedis's own keywords. A raw one gets the reply as it is. */
    private static boolean givesPairs(CommandArguments command) {
        if (command.isKeyless()) {
            return false;
        }
        if (command.getCommand() == Command.ZPOPMIN || command.getCommand() == Command.ZPOPMAX) {
            return command.size() == 3;
        }
        for (Rawable argument : command) {
            if (argument == Keyword.WITHSCORES || argument == Keyword.WITHVALUES) {
                return command.getCommand() instanceof Command known
                        && (known == Command.HRANDFIELD || known.name().startsWith("Z"));
            }
        }
        return false;
    }

    /** The commands of modules whose replies differ by more than pairing. */
    private static boolean needsResp3(CommandArguments command) {
        return switch (command.getCommand()) {
            case SearchCommand search ->
                switch (search) {
                    case SEARCH, PROFILE, INFO, CONFIG -> true;
                    default -> false;
                };
            case TimeSeriesCommand series ->
                switch (series) {
                    case MGET, MRANGE, MREVRANGE, INFO -> true;
                    default -> false;
                };
            case JsonCommand json -> json == JsonCommand.TYPE;
            default -> false;
        };
    }
}
