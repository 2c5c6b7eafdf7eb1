package dev.millpond.pool;

/** Keeps each slot's state word on a cache line of its own. The JVM lays out a superclass's fields first. */
@SuppressWarnings("unused")
final class SlotLayout {
    private SlotLayout() {}

    abstract static class Head {
        int gap;
        long h1, h2, h3, h4, h5, h6;
    }

    abstract static class State extends Head {
        volatile long state;
    }

    abstract static class Tail extends State {
        long t1, t2, t3, t4, t5, t6, t7;
    }
}
