package dev.millpond.jdbc.session;

/** Tells from the URL of an embedded database what closing a connection does to its data. */
final class MemoryUrls {
    private MemoryUrls() {}

    /** Whether the database lives only as long as some connection to it is open. */
    static boolean isInMemory(String url) {
        return url.matches("jdbc:h2:((tcp|ssl)://[^/]*/)?mem:.*")
                || (url.startsWith("jdbc:sqlite:")
                        && (url.equals("jdbc:sqlite:")
                                || url.contains(":memory:")
                                || url.matches(".*(mode=memory|vfs=memdb).*")));
    }

    /** Whether each connection has a database of its own, which closing it would destroy. */
    static boolean isPrivate(String url) {
        return url.matches("jdbc:h2:mem:(;.*)?")
                || (url.startsWith("jdbc:sqlite:")
                        && isInMemory(url)
                        && !url.matches(".*(cache=shared|file:/.*vfs=memdb).*"));
    }
}
