package dev.millpond.redis;

import static dev.millpond.redis.RecentWrites.RECENT;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RecentWritesTest {
    private final RecentWrites writes = new RecentWrites(0);

    @Test
    void aWriteToAnotherServerCountsWhileItIsRecent() {
        writes.wrote("old", 1);
        assertThat(writes.areScattered(1)).isFalse();
        writes.wrote("new", 2);
        writes.wrote("new", 3);
        assertThat(writes.areScattered(RECENT)).isTrue();
        assertThat(writes.areScattered(RECENT + 1)).isFalse();
    }

    @Test
    void aWriteThatWasConfirmedDoesNotCount() {
        writes.wrote("old", 1);
        writes.settled(2);
        writes.wrote("new", 3);
        assertThat(writes.areScattered(3)).isFalse();
    }
}
