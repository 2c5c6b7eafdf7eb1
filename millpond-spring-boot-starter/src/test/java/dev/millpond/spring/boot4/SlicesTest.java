package dev.millpond.spring.boot4;

import dev.millpond.spring.slices.Slice;
import org.junit.jupiter.api.Nested;
import org.springframework.boot.data.jpa.test.autoconfigure.DataJpaTest;
import org.springframework.boot.jdbc.test.autoconfigure.JdbcTest;
import org.springframework.boot.jooq.test.autoconfigure.JooqTest;

class SlicesTest {
    @Nested
    @DataJpaTest
    class JpaOnTheEmbeddedReplacement extends Slice {}

    @Nested
    @JdbcTest
    class JdbcOnItsOwnDatabase extends Slice.OnOwnDatabase {}

    @Nested
    @JooqTest
    class Jooq extends Slice {}
}
