package dev.millpond.coroutine.usage;

import static dev.millpond.coroutine.Conditions.AMPLE;
import static dev.millpond.coroutine.Conditions.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millpond.coroutine.Channel;
import dev.millpond.coroutine.Co;
import dev.millpond.coroutine.Conditions;
import dev.millpond.coroutine.Select;
import dev.millpond.coroutine.Task;
import dev.millpond.coroutine.WaitGroup;
import org.junit.jupiter.api.Test;

/** In a package of its own, because the tree tells the application's stack frames from the library's by package. */
class TreeTest {
    @Test
    void showsWhatEachCoroutineWaitsOnUnderItsParent() {
        Channel<String> channel = Channel.buffered(4);
        long startedBefore = Co.stats().started();
        String tree = Co.scope().cancelOnExit().run(() -> {
            Co.go(() -> Co.run(() -> Co.sleep(AMPLE)));
            Co.go((Task) channel::pop);
            Co.go(() -> new Select<String>().onPop(channel, item -> item).await());
            Co.go(() -> new WaitGroup(1).await());
            until(() -> Co.stats().waiting() == 5 && Co.tree().contains("Co.sleep"));
            until(() -> Co.stats().equals(new Co.Stats(6, 5, 2, startedBefore + 6)));
            return Co.tree();
        });
        assertThat(tree.replaceAll("#\\d+", "#N").replaceAll("TreeTest.java:\\d+", "HERE"))
                .isEqualTo("""
                        6 live coroutine(s)
                        #N runs at HERE
                          #N waits in Co.run at HERE
                            #N waits in Co.sleep at HERE
                          #N waits in Channel.pop on channel #N (0 of 4 items)
                          #N waits in Select.await on [channel #N (0 of 4 items)] at HERE
                          #N waits in WaitGroup.await at HERE
                        """);
        assertThat(Co.count()).isZero();
    }

    @Test
    void staysShortHoweverManyAreAlive() {
        String tree = Co.scope().cancelOnExit().run(() -> {
            for (int i = 0; i < 1499; i++) {
                Co.go(Conditions::forever);
            }
            return Co.tree();
        });
        assertThat(tree).hasLineCount(1002).endsWith("and 500 more\n");
    }
}
