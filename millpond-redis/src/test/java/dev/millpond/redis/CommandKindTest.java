package dev.millpond.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import redis.clients.jedis.CommandArguments;

class CommandKindTest {
    static CommandArguments raw(String line) {
        List<String> words = List.of(line.split(" ", -1));
        return new CommandArguments(() -> words.getFirst().getBytes(UTF_8)).addObjects(words.subList(1, words.size()));
    }

    @ParameterizedTest
    @CsvSource({
        "GET SELECT, ORDINARY",
        "blpop q 0, BLOCKING",
        "XREAD COUNT 1 block 5 STREAMS s 0, BLOCKING",
        "XREAD STREAMS BLOCK 0, ORDINARY",
        "XREADGROUP GROUP BLOCK BLOCK STREAMS s >, ORDINARY",
        "XREADGROUP GROUP STREAMS c BLOCK 0 STREAMS s >, BLOCKING",
        "CLIENT list, ORDINARY",
        "CLIENT NO-TOUCH on, ALTERING",
        "CLIENT, ALTERING",
        "SCRIPT LOAD x, ORDINARY",
        "SCRIPT debug YES, ALTERING",
        "WAITAOF 1 0 0, WAIT"
    })
    void rawCommandsAreKnownByName(String line, CommandKind kind) {
        assertThat(CommandKind.of(raw(line))).isEqualTo(kind);
    }

    @ParameterizedTest
    @CsvSource({
        "json.get k, false",
        "EVAL_RO s 0, false",
        "EVAL s 0, true",
        "MY.GET k, true",
        "FT.CURSOR READ i 1, true"
    })
    void onlyWhatCanBeRepeatedCountsAsARead(String line, boolean mayWrite) {
        assertThat(CommandKind.mayWrite(raw(line))).isEqualTo(mayWrite);
    }

    @Test
    void aModulesCommandIsKnownToBlockByItsFlag() {
        assertThat(CommandKind.of(raw("MY.WAIT x").blocking())).isEqualTo(CommandKind.BLOCKING);
        assertThat(CommandKind.of(raw("SELECT 1").blocking())).isEqualTo(CommandKind.SELECT);
    }

    @ParameterizedTest
    @CsvSource({"BLPOP a b 1.5, 1500", "BLMPOP 2 1 a LEFT, 2000", "XREAD BLOCK 70 STREAMS s 0, 70", "WAIT 1 30, 30"})
    void theLimitOfABlockingCommandIsRead(String line, long millis) {
        assertThat(CommandKind.blockMillis(raw(line))).isEqualTo(millis);
    }

    @ParameterizedTest
    @ValueSource(strings = {"BLPOP a 0", "BLPOP a soon", "BLPOP", "MY.WAIT 5"})
    void otherwiseThereIsNoLimit(String line) {
        assertThat(CommandKind.blockMillis(raw(line))).isEqualTo(Long.MAX_VALUE);
    }
}
