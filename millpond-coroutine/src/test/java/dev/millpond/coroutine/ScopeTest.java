package dev.millpond.coroutine;

import static dev.millpond.coroutine.Conditions.AMPLE;
import static dev.millpond.coroutine.Conditions.BRIEF;
import static dev.millpond.coroutine.Conditions.forever;
import static dev.millpond.coroutine.Conditions.untilCollected;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.logging.Level;
import org.junit.jupiter.api.Test;

class ScopeTest {
    private final List<String> events = new CopyOnWriteArrayList<>();
    private final RuntimeException boom = new IllegalStateException("boom");

    private void fail() {
        throw boom;
    }

    private Coroutine<?> goUntilCancelled(String name) {
        return Co.go(() -> {
            Co.defer(() -> events.add(name));
            forever();
        });
    }

    @Test
    void runReturnsItsValueOnlyAfterEveryDescendantHasEnded() {
        int value = Co.run(() -> {
            Coroutine<?> main = Co.current().orElseThrow();
            Co.go(() -> {
                Coroutine<?> child = Co.current().orElseThrow();
                Co.go(() -> {
                    main.join();
                    child.join();
                    Co.sleep(BRIEF);
                    events.add("grandchild");
                });
            });
            return 42;
        });
        assertThat(value).isEqualTo(42);
        assertThat(events).containsExactly("grandchild");
    }

    @Test
    void cancelOnExitStopsSurvivorsAndRunsTheirCleanUps() {
        String value = Co.scope().cancelOnExit().run(() -> {
            goUntilCancelled("survivor");
            Co.defer(() -> events.add("main"));
            return "done";
        });
        assertThat(value).isEqualTo("done");
        assertThat(events).containsExactly("main", "survivor");
    }

    @Test
    void aFailureCancelsSiblingsAndIsThrownWithLaterOnesSuppressed() {
        var later = new IOException("later");
        Throwable thrown = catchThrowable(() -> Co.run(() -> {
            goUntilCancelled("sibling");
            Co.go(() -> {
                try {
                    forever();
                } catch (InterruptedException e) {
                    throw later;
                }
            });
            Co.go(this::fail);
            forever();
        }));
        assertThat(thrown).isSameAs(boom);
        assertThat(thrown.getSuppressed()).containsExactly(later);
        assertThat(events).containsExactly("sibling");
    }

    @Test
    void aCheckedFailureIsWrappedOnceThroughNestedScopes() {
        var failure = new IOException("disk");
        assertThatThrownBy(() -> Co.run(() -> Co.run(() -> {
                    throw failure;
                })))
                .isInstanceOf(CoroutineException.class)
                .cause()
                .isSameAs(failure);
    }

    @Test
    void anErrorIsThrownAsItIs() {
        var error = new AssertionError("bad");
        assertThatThrownBy(() -> Co.run(() -> {
                    throw error;
                }))
                .isSameAs(error);
    }

    @Test
    void aFailureThatTheParentRethrowsIsReportedOnce() {
        var failure = new IOException("disk");
        Throwable thrown = catchThrowable(() -> Co.scope()
                .supervised()
                .run(() -> Co.go(() -> {
                            throw failure;
                        })
                        .result()));
        assertThat(thrown).cause().isSameAs(failure).hasNoSuppressedExceptions();
    }

    @Test
    void anInterruptThatNobodyAskedForIsAFailure() {
        assertThatThrownBy(() -> Co.run(() -> {
                    Thread.currentThread().interrupt();
                    forever();
                }))
                .hasCauseInstanceOf(InterruptedException.class);
    }

    @Test
    void supervisedSiblingsGoOnAndTheFailureIsThrownAtTheEnd() {
        assertThatThrownBy(() -> Co.scope().supervised().run(() -> {
                    Co.go(this::fail).join();
                    Co.go(() -> {
                        Co.sleep(BRIEF);
                        events.add("went on");
                    });
                }))
                .isSameAs(boom);
        assertThat(events).containsExactly("went on");
    }

    @Test
    void aSupervisorsHandlerTakesChildrensFailuresButNotTheMainOnes() {
        var handled = new CopyOnWriteArrayList<Throwable>();
        var ofMain = new IllegalArgumentException("main");
        assertThatThrownBy(() -> Co.scope().supervised(handled::add).run(() -> {
                    Co.go(this::fail).join();
                    goUntilCancelled("child");
                    throw ofMain;
                }))
                .isSameAs(ofMain)
                .hasNoSuppressedExceptions();
        assertThat(handled).containsExactly(boom);
        assertThat(events).containsExactly("child");
    }

    @Test
    void aHandlerThatThrowsFailsTheScope() {
        var ofHandler = new IllegalArgumentException("handler");
        Scope scope = Co.scope().supervised(_ -> {
            throw ofHandler;
        });
        Throwable thrown = catchThrowable(() -> scope.run(() -> {
            Co.go(this::fail);
            forever();
        }));
        assertThat(thrown).isSameAs(boom);
        assertThat(thrown.getSuppressed()).containsExactly(ofHandler);
    }

    @Test
    void failuresPastTheLimitAreCountedAndLoggedQuietly() {
        var logged = new AtomicInteger();
        var logger = java.util.logging.Logger.getLogger(Co.class.getName());
        logger.setLevel(Level.FINE);
        logger.setFilter(entry -> !entry.getLevel().equals(Level.FINE) || logged.incrementAndGet() < 0);
        try {
            Throwable thrown = catchThrowable(() -> Co.run(() -> {
                for (int i = 0; i < 1 + Failures.MAX_SUPPRESSED + 5; i++) {
                    Co.go(() -> {
                        throw new IllegalStateException();
                    });
                }
            }));
            assertThat(thrown.getSuppressed()).hasSize(Failures.MAX_SUPPRESSED + 1);
            assertThat(thrown.getSuppressed()[Failures.MAX_SUPPRESSED]).hasMessageContaining("IllegalStateException=5");
            assertThat(logged).hasValue(5);
        } finally {
            logger.setFilter(null);
            logger.setLevel(null);
        }
    }

    @Test
    void theOriginIsTheThreadThatOpenedTheOutermostScope() {
        Thread origin = Co.run(() -> Co.run(() -> Co.go(() -> {}).origin()));
        assertThat(origin).isSameAs(Thread.currentThread());
    }

    @Test
    void aDeadlineCancelsNestedScopesToo() {
        assertThatThrownBy(() -> Co.scope().timeout(BRIEF).run(() -> {
                    Co.defer(() -> events.add("outer"));
                    Co.run(() -> {
                        goUntilCancelled("inner");
                    });
                }))
                .isInstanceOf(DeadlineExceededException.class)
                .hasMessageContaining("PT0.01S")
                .hasNoSuppressedExceptions();
        assertThat(events).containsExactly("inner", "outer");
    }

    @Test
    void aNestedScopesFailureCanBeCaughtWithoutDisturbingTheOuterOne() {
        Co.run(() -> {
            assertThatThrownBy(() -> Co.scope().timeout(Duration.ofSeconds(-1)).run(Conditions::forever))
                    .isInstanceOf(DeadlineExceededException.class);
            assertThatThrownBy(() -> Co.run(this::fail)).isSameAs(boom);
            assertThat(Co.isCancelled()).isFalse();
            assertThat(Co.scope().timeout(Duration.ofSeconds(Long.MAX_VALUE)).run(() -> 1))
                    .isEqualTo(1);
        });
    }

    @Test
    void interruptingTheCallerCancelsTheScope() {
        Thread caller = Thread.currentThread();
        Throwable thrown = catchThrowable(() -> Co.run(() -> {
            goUntilCancelled("child");
            caller.interrupt();
        }));
        assertThat(Thread.interrupted()).isTrue();
        assertThat(thrown).isInstanceOf(CancellationException.class);
        assertThat(events).containsExactly("child");
    }

    @Test
    void aCoroutineStartedInACancelledScopeRunsInterrupted() {
        assertThatThrownBy(() -> Co.run(() -> {
                    Co.defer(() -> goUntilCancelled("late"));
                    fail();
                }))
                .isSameAs(boom);
        assertThat(events).containsExactly("late");
    }

    @Test
    void waitAllCoversDescendantsAndCanBeRepeated() {
        Co.run(() -> {
            for (int round = 1; round <= 2; round++) {
                Co.go(() -> Co.go(() -> {
                    Co.sleep(BRIEF);
                    events.add("grandchild");
                }));
                Co.waitAll();
                assertThat(events).hasSize(round);
            }
        });
    }

    @Test
    void waitAllTimesOutAndLeavesTheOthersRunning() {
        Co.run(() -> {
            Coroutine<?> child = goUntilCancelled("child");
            assertThat(Co.waitAll(BRIEF)).isFalse();
            assertThat(Co.waitAll(BRIEF)).isFalse();
            assertThat(child.cancel()).isTrue();
            assertThat(Co.waitAll(AMPLE)).isTrue();
            assertThat(child.isDone()).isTrue();
        });
    }

    @Test
    void severalCallersOfWaitAllDoNotWaitForEachOther() {
        Co.run(() -> {
            Coroutine<Boolean> other = Co.go(() -> Co.waitAll(AMPLE));
            assertThat(Co.waitAll(AMPLE)).isTrue();
            assertThat(other.result()).isTrue();
        });
    }

    @Test
    void aLongLivedScopeKeepsNothingOfFinishedChildren() {
        Co.scope().cancelOnExit().run(() -> {
            goUntilCancelled("older");
            var result = new AtomicReference<WeakReference<Object>>();
            var child = new WeakReference<>(Co.go(() -> {
                goUntilCancelled("orphan");
                var value = new Object();
                result.set(new WeakReference<>(value));
                return value;
            }));
            untilCollected(child);
            untilCollected(result.get());
            assertThat(events).isEmpty();
        });
    }

    @Test
    void aMillionSleepersFitInTwoGigabytes() {
        assertThat(Runtime.getRuntime().maxMemory()).isLessThanOrEqualTo(2L << 30);
        int count = 1_000_000;
        var started = new CountDownLatch(count);
        int live = Co.scope().cancelOnExit().run(() -> {
            for (int i = 0; i < count; i++) {
                Co.go(() -> {
                    started.countDown();
                    Co.sleep(Duration.ofHours(1));
                });
            }
            started.await();
            return Co.count();
        });
        assertThat(live).isEqualTo(count + 1);
    }
}
