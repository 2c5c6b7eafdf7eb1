package dev.millpond.jdbc.internal.driver;

import static dev.millpond.jdbc.internal.driver.Gtids.ofMariaDb;
import static dev.millpond.jdbc.internal.driver.Gtids.ofMySql;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class GtidsTest {
    @Test
    void aMySqlReplicaNeedsEveryTransactionOfEverySourceAndTag() {
        Gtids primary = ofMySql("aa:1-5:8:tag:1-2,\nbb:1");

        assertThat(primary.count()).isEqualTo(9);
        assertThat(ofMySql("aa:1-9:tag:1-2,bb:1,own:1-3").includes(primary)).isTrue();
        assertThat(ofMySql("aa:1-3:5-9:tag:1-2,bb:1").includes(primary)).isFalse();
        assertThat(ofMySql("aa:1-9:tag:1,bb:1").includes(primary)).isFalse();
        assertThat(ofMySql("aa:1-9:tag:1-2").includes(primary)).isFalse();
        assertThat(ofMySql("").includes(ofMySql(""))).isTrue();
    }

    @Test
    void aMariaDbNumberCountsOnlyFromTheSameServer() {
        Gtids promoted = ofMariaDb("0-2-101,1-1-7,0-1-100");

        assertThat(ofMariaDb("0-2-102,1-1-7").includes(promoted)).isTrue();
        assertThat(ofMariaDb("0-1-105,1-1-7").includes(promoted)).isFalse();
        assertThat(ofMariaDb("0-2-102").includes(promoted)).isFalse();
    }

    @Test
    void aStrangerSharesNoSourceOrIsAheadOfThePrimary() {
        assertThat(ofMySql("aa:1-6").follows(ofMySql("aa:1-5"))).isTrue();
        assertThat(ofMySql("bb:1-6").follows(ofMySql("aa:1-5"))).isFalse();
        assertThat(ofMariaDb("0-1-5").follows(ofMariaDb("0-1-5"))).isTrue();
        assertThat(ofMariaDb("0-1-6").follows(ofMariaDb("0-1-5"))).isFalse();
    }
}
