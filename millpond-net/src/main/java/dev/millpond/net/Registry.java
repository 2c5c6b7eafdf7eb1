package dev.millpond.net;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/** A server's stream connections, by id and by uid. The application is shown only those that it can send to. */
final class Registry {
    private final Map<Long, StreamConnection> byId = new ConcurrentHashMap<>();

    /** By {@link Uid#number}. A set is touched only inside the map's compute methods, which lock it. */
    private final Map<Long, Set<StreamConnection>> byUid = new ConcurrentHashMap<>();

    void add(StreamConnection connection) {
        byId.put(connection.id(), connection);
    }

    void bind(StreamConnection connection, Uid uid) {
        byUid.compute(uid.number(), (_, known) -> {
            Set<StreamConnection> all = known == null ? LinkedHashSet.newLinkedHashSet(1) : known;
            all.add(connection);
            return all;
        });
        if (!byId.containsKey(connection.id())) { // Bound after its end, or while it was being removed.
            unbind(connection, uid);
        }
    }

    void remove(StreamConnection connection) {
        byId.remove(connection.id());
        Uid uid = connection.boundUid();
        if (uid != null) {
            unbind(connection, uid);
        }
    }

    private void unbind(StreamConnection connection, Uid uid) {
        byUid.computeIfPresent(uid.number(), (_, all) -> {
            all.remove(connection);
            return all.isEmpty() ? null : all;
        });
    }

    /** Also those in their handshake or on their way out. */
    Collection<StreamConnection> all() {
        return byId.values();
    }

    List<Connection> open() {
        var found = new ArrayList<Connection>(byId.size());
        collect(byId.values(), _ -> true, found);
        return Collections.unmodifiableList(found);
    }

    Optional<Connection> open(long id) {
        return Optional.ofNullable(byId.get(id))
                .filter(StreamConnection::isServed)
                .map(Connection.class::cast);
    }

    List<Connection> openOf(Uid uid) {
        var found = new ArrayList<Connection>();
        byUid.computeIfPresent(uid.number(), (_, all) -> {
            collect(all, each -> uid.text() == null || uid.equals(each.boundUid()), found);
            return all;
        });
        return Collections.unmodifiableList(found);
    }

    private static void collect(
            Collection<StreamConnection> from, Predicate<StreamConnection> wanted, List<Connection> into) {
        for (StreamConnection connection : from) {
            if (connection.isServed() && wanted.test(connection)) {
                into.add(connection);
            }
        }
    }
}
