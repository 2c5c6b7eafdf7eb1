package dev.millpond.lock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads lines of "command argument path", and answers each with one line. */
final class ChildMain {
    private final Map<Path, Subject.Opened> held = new HashMap<>();
    private final Map<Path, FileChannel> channels = new HashMap<>();

    public static void main(String[] args) throws IOException {
        ChildMain child = new ChildMain();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] words = line.split(" ", 3);
            try {
                System.out.println(child.obey(words[0], words[1], Path.of(words[2])));
            } catch (Exception e) {
                System.out.println(e);
            }
        }
    }

    private Object obey(String command, String argument, Path path) throws Exception {
        switch (command) {
            case "lock" -> {
                held.put(path, Subject.valueOf(argument).open(path));
                held.get(path).lock().lock();
            }
            case "unlock" -> {
                try (Subject.Opened opened = held.remove(path)) {
                    opened.lock().unlock();
                }
            }
            case "probe" -> {
                try (Subject.Opened opened = Subject.valueOf(argument).open(path)) {
                    boolean taken = opened.lock().tryLock();
                    if (taken) {
                        opened.lock().unlock();
                    }
                    return taken;
                }
            }
            case "take-of-5" -> {
                ProcessSemaphore semaphore = ProcessLocks.semaphore(path, 5);
                for (int i = 0; i < Integer.parseInt(argument); i++) {
                    semaphore.acquire();
                }
            }
            case "channel-try" -> {
                channels.put(path, FileChannel.open(path, CREATE, READ, WRITE));
                return channels.get(path).tryLock(0, Long.MAX_VALUE, argument.equals("shared")) != null;
            }
            case "channel-close" -> channels.remove(path).close();
            case "spawn" -> {
                return new ProcessBuilder("sleep", argument).start().pid();
            }
            case "churn" -> Churn.start(path, Integer.parseInt(argument));
            case "truncate" -> {
                return useTruncated(Subject.valueOf(argument), path);
            }
            default -> throw new IllegalArgumentException(command);
        }
        return "done";
    }

    /** Names what the lock throws once its file has been emptied. */
    private static String useTruncated(Subject subject, Path path) throws Exception {
        ProcessLock lock = subject.open(path).lock();
        lock.lock();
        Files.write(path, new byte[0]);
        List<String> thrown = new ArrayList<>();
        for (Runnable step : List.<Runnable>of(lock::unlock, lock::lock, lock::tryLock)) {
            try {
                step.run();
                Thread.sleep(1); // The JVM reports a fault in a mapping a little after the access.
                thrown.add("nothing");
            } catch (RuntimeException | InternalError e) {
                thrown.add(e.getClass().getSimpleName());
            }
        }
        return String.join(" ", thrown);
    }
}
