package dev.millpond.net;

import java.util.Arrays;

/** Output gathered from several sends. Not thread-safe. */
final class Bytes {
    private byte[] array;
    private int size;

    Bytes(int capacity) {
        array = new byte[capacity];
    }

    void add(byte[] bytes, int length) {
        int needed = Math.addExact(size, length);
        if (needed > array.length) {
            array = Arrays.copyOf(array, Math.max(needed, array.length * 2));
        }
        System.arraycopy(bytes, 0, array, size, length);
        size = needed;
    }

    byte[] array() {
        return array;
    }

    int size() {
        return size;
    }
}
