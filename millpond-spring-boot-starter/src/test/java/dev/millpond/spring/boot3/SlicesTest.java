package dev.millpond.spring.boot3;

import dev.millpond.spring.slices.Slice;
import org.junit.jupiter.api.Nested;
import org.springframework.boot.test.autoconfigure.jdbc.JdbcTest;
import org.springframework.boot.test.autoconfigure.orm.jpa.DataJpaTest;

class SlicesTest {
    @Nested
    @DataJpaTest
    class JpaOnItsOwnDatabase extends Slice.OnOwnDatabase {}

    @Nested
    @JdbcTest
    class JdbcOnTheEmbeddedReplacement extends Slice {}
}
