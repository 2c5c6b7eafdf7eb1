package dev.millpond.coroutine;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Describes the live coroutines. What each waits on is read from its stack, so waiting itself records nothing. */
final class Census {
    private static final int MOST_LINES = 1000;
    private static final int DEEPEST_INDENT = 32;
    private static final long NO_PARENT = -1;

    private record Line(Coroutine<?> coroutine, int depth) {}

    private Census() {}

    static Co.Stats stats() {
        List<RunningScope> scopes = RunningScope.open();
        List<Coroutine<?>> live = coroutinesOf(scopes);
        int waiting = (int) live.stream().filter(Census::isWaiting).count();
        return new Co.Stats(live.size(), waiting, scopes.size(), RunningScope.started());
    }

    static String tree() {
        List<Coroutine<?>> live = coroutinesOf(RunningScope.open());
        live.sort(Comparator.comparingLong(Coroutine::id));
        var ids = new HashSet<Long>();
        var children = new HashMap<Long, List<Coroutine<?>>>();
        for (Coroutine<?> each : live) {
            // A parent has a lower id than its children. An orphan goes under the owner of its scope.
            long parent = ids.contains(each.parentId())
                    ? each.parentId()
                    : each.scope.owner != null && ids.contains(each.scope.owner.id())
                            ? each.scope.owner.id()
                            : NO_PARENT;
            ids.add(each.id());
            children.computeIfAbsent(parent, _ -> new ArrayList<>()).add(each);
        }

        var text = new StringBuilder(live.size() + " live coroutine(s)\n");
        var pending = new ArrayDeque<Line>();
        children.getOrDefault(NO_PARENT, List.of()).forEach(root -> pending.add(new Line(root, 0)));
        for (int lines = 0; lines < MOST_LINES && !pending.isEmpty(); lines++) {
            Line line = pending.pop();
            text.repeat("  ", Math.min(line.depth(), DEEPEST_INDENT))
                    .append(describe(line.coroutine()))
                    .append('\n');
            for (Coroutine<?> child :
                    children.getOrDefault(line.coroutine().id(), List.of()).reversed()) {
                pending.push(new Line(child, line.depth() + 1));
            }
        }
        if (live.size() > MOST_LINES) {
            text.append("and ").append(live.size() - MOST_LINES).append(" more\n");
        }
        return text.toString();
    }

    private static List<Coroutine<?>> coroutinesOf(List<RunningScope> scopes) {
        var live = new ArrayList<Coroutine<?>>();
        scopes.forEach(scope -> live.addAll(scope.coroutines()));
        return live;
    }

    private static boolean isWaiting(Coroutine<?> coroutine) {
        return switch (coroutine.thread.getState()) {
            case WAITING, TIMED_WAITING, BLOCKED -> true;
            case NEW, RUNNABLE, TERMINATED -> false;
        };
    }

    private static String describe(Coroutine<?> coroutine) {
        var text = new StringBuilder("#" + coroutine.id() + (coroutine.isCancelled() ? " (cancelled)" : ""));
        List<StackTraceElement> stack = Arrays.asList(coroutine.thread.getStackTrace());
        if (isWaiting(coroutine)) {
            text.append(" waits");
            // The call that the application made: the outermost of the library's frames on top of the stack.
            stack.stream()
                    .takeWhile(frame -> isLibrary(frame) && !isStartOfCoroutine(frame))
                    .filter(frame -> !frame.getMethodName().startsWith("lambda$"))
                    .reduce((_, outer) -> outer)
                    .ifPresent(call -> text.append(" in ").append(nameOf(call)));
            Object blocker = LockSupport.getBlocker(coroutine.thread);
            if (blocker instanceof Channel<?> || blocker instanceof Selection<?>) {
                text.append(" on ").append(blocker);
            }
        } else {
            text.append(" runs");
        }
        List<StackTraceElement> own =
                stack.stream().filter(frame -> !isLibrary(frame)).toList();
        if (!own.isEmpty()) {
            text.append(" at ").append(placeOf(own.getFirst()));
        }
        if (own.size() > 1) {
            text.append(", from ").append(placeOf(own.getLast()));
        }
        return text.toString();
    }

    private static boolean isLibrary(StackTraceElement frame) {
        String module = frame.getModuleName();
        return (module != null && (module.startsWith("java.") || module.startsWith("jdk.")))
                || frame.getClassName().equals(Co.class.getPackageName() + "." + simpleClassName(frame));
    }

    private static boolean isStartOfCoroutine(StackTraceElement frame) {
        return frame.getClassName().equals(Coroutine.class.getName())
                && frame.getMethodName().startsWith("run");
    }

    private static String nameOf(StackTraceElement frame) {
        return simpleClassName(frame) + "." + frame.getMethodName();
    }

    private static String placeOf(StackTraceElement frame) {
        return frame.getFileName() == null ? nameOf(frame) : frame.getFileName() + ":" + frame.getLineNumber();
    }

    private static String simpleClassName(StackTraceElement frame) {
        return frame.getClassName().substring(frame.getClassName().lastIndexOf('.') + 1);
    }
}
