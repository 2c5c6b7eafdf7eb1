package dev.millpond.jdbc.internal.driver;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A set of global transaction ids: for each source, ranges of numbers that do not touch.
 *
 * @param uniqueSources false if another cluster may have sources of the same names
 */
record Gtids(Map<String, List<Range>> sources, boolean uniqueSources) implements Position {
    record Range(long first, long last) {}

    /** Reads {@code uuid:1-5:8:tag:1-3,uuid:1}. */
    static Gtids ofMySql(String text) {
        var sources = new HashMap<String, List<Range>>();
        for (String set : text.split(",", -1)) {
            String[] parts = set.strip().split(":", -1);
            String source = parts[0];
            for (int i = 1; i < parts.length; i++) {
                if (Character.isDigit(parts[i].charAt(0))) {
                    String[] ends = parts[i].split("-", -1);
                    sources.computeIfAbsent(source, unused -> new ArrayList<>())
                            .add(new Range(Long.parseLong(ends[0]), Long.parseLong(ends[ends.length - 1])));
                } else {
                    source = parts[0] + ":" + parts[i];
                }
            }
        }
        return new Gtids(sources, true);
    }

    /**
     * Reads {@code domain-server-number,...}, and keeps the highest of each domain. The server is part of the source,
     * because after a failover the old primary and the new can give the same number to different transactions.
     */
    static Gtids ofMariaDb(String text) {
        var highest = new HashMap<String, String[]>();
        for (String gtid : text.split(",", -1)) {
            if (!gtid.isBlank()) {
                String[] parts = gtid.strip().split("-", -1);
                highest.merge(parts[0], parts, (a, b) -> Long.parseLong(b[2]) > Long.parseLong(a[2]) ? b : a);
            }
        }
        var sources = new HashMap<String, List<Range>>();
        for (String[] parts : highest.values()) {
            sources.put(parts[0] + "-" + parts[1], List.of(new Range(1, Long.parseLong(parts[2]))));
        }
        return new Gtids(sources, false);
    }

    @Override
    public long count() {
        return sources.values().stream()
                .flatMap(List::stream)
                .mapToLong(range -> range.last - range.first + 1)
                .sum();
    }

    @Override
    public boolean includes(Position primary) {
        return primary instanceof Gtids wanted
                && wanted.sources.entrySet().stream().allMatch(source -> has(source.getKey(), source.getValue()));
    }

    /** A replica may have transactions of its own. And MySQL's can apply one before its primary has counted it. */
    @Override
    public boolean follows(Position primary) {
        if (!(primary instanceof Gtids later)) {
            return false;
        }
        if (Collections.disjoint(sources.keySet(), later.sources.keySet())) {
            return sources.isEmpty();
        }
        return uniqueSources
                || sources.entrySet().stream()
                        .allMatch(source -> !later.sources.containsKey(source.getKey())
                                || later.has(source.getKey(), source.getValue()));
    }

    private boolean has(String source, List<Range> wanted) {
        List<Range> own = sources.getOrDefault(source, List.of());
        int at = 0;
        // Servers list ranges in order.
        for (Range range : wanted) {
            while (at < own.size() && own.get(at).last < range.last) {
                at++;
            }
            if (at == own.size() || own.get(at).first > range.first) {
                return false;
            }
        }
        return true;
    }
}
