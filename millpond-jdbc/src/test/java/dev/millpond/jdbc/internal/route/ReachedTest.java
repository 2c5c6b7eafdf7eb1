package dev.millpond.jdbc.internal.route;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ReachedTest {
    private static final Reached FIRST = new Reached("old", 0, 10, null);
    private static final Reached FAILED_OVER = FIRST.after("new", 20, 30);

    @Test
    void aLaterLoginToAnotherServerShowsAFailover() {
        assertThat(FAILED_OVER.server()).isEqualTo("new");
        assertThat(FAILED_OVER.after("old", 40, 50).server()).isEqualTo("old");
    }

    @Test
    void aLoginToTheFormerServerThatOverlapsChangesNothing() {
        assertThat(FAILED_OVER.after("old", 15, 40)).isEqualTo(FAILED_OVER);
        assertThat(FAILED_OVER.after("old", 25, 40)).isEqualTo(FAILED_OVER);
    }

    @Test
    void firstLoginsThatOverlapAndDisagreeVouchForNeitherServerUntilALaterOne() {
        Reached open = FIRST.after("new", 5, 15);

        assertThat(open.server()).isNull();
        assertThat(open.after("old", 12, 20)).isEqualTo(open);
        assertThat(open.after("new", 16, 20).server()).isEqualTo("new");
    }
}
