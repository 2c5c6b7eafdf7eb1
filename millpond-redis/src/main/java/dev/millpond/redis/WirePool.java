package dev.millpond.redis;

import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolBuilder;
import dev.millpond.pool.PoolException;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/** The pool engine, told how to check a Redis connection, and with its failures put in Jedis's terms. */
final class WirePool {
    final Pool<Wire> pool;

    private final Supplier<Address> address;
    private final boolean exclusive;
    private volatile boolean closed;

    WirePool(String name, Supplier<Address> address, Settings settings, PoolBuilder<Wire> builder, boolean exclusive) {
        this.address = address;
        this.exclusive = exclusive;
        builder.name(name)
                .openTimeout(settings.timeout().plusMillis(settings.config().getConnectionTimeoutMillis()))
                .checkTimeout(settings.timeout())
                .check(this::answersPing)
                .failFastOn(WirePool::isLasting);
        if (exclusive) {
            settings.poolTuning().accept(builder);
        }
        this.pool = builder.build();
    }

    /** Borrows a connection that may have died while idle. */
    WireLoan borrow() {
        return borrow(null);
    }

    /** Borrows a connection that is {@linkplain #isLive live}, waiting no longer than this in all. */
    WireLoan borrowLive(Duration patience) {
        return borrow(patience);
    }

    private WireLoan borrow(@Nullable Duration patience) {
        var loan = new WireLoan(pool);
        boolean waitsOn = outlastsInterrupts();
        boolean interrupted = false;
        long deadline = patience == null ? 0 : System.nanoTime() + patience.toNanos();
        try {
            for (Duration left = patience;
                    ;
                    left = left == null ? null : Duration.ofNanos(deadline - System.nanoTime())) {
                try {
                    loan.take(left);
                    if (closed) { // After the take, so that stopLending either counts this loan or prevents it.
                        loan.end();
                        throw refusal();
                    }
                    if (patience == null || isLive(loan.wire())) {
                        return loan;
                    }
                    loan.discard();
                } catch (InterruptedException e) {
                    interrupted = true;
                    if (!waitsOn) {
                        throw CommandNotRunException.interrupted();
                    }
                }
            }
        } catch (PoolException e) {
            throw translate(e);
        } catch (Error e) {
            loan.end(false, null);
            throw e;
        } finally {
            Interrupts.restore(interrupted);
        }
    }

    /** A platform thread's wait is ended only by a new interrupt, and only where it may depend on other borrowers. */
    private boolean outlastsInterrupts() {
        Thread thread = Thread.currentThread();
        return !thread.isVirtual() && (!exclusive || thread.isInterrupted());
    }

    /** Exchanges the loan's connection for a live one, ahead of other waiters. If that throws, the loan has ended. */
    void replace(WireLoan loan) {
        boolean interrupted = outlastsInterrupts() && Thread.interrupted();
        try {
            do {
                loan.replace();
            } while (!isLive(loan.wire()));
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
        } finally {
            Interrupts.restore(interrupted);
        }
    }

    /** Whether a connection that owes no reply is fit to send on, as far as can be told without a round trip. */
    boolean isLive(Wire wire) {
        return isCurrent(wire) && wire.isQuiet();
    }

    /** False once Sentinel has named another primary. */
    boolean isCurrent(Wire wire) {
        return wire.address.equals(address.get());
    }

    void fill() {
        try {
            // Connections open even without a login, so one is looked at before the pool is filled with its like.
            var sample = new WireLoan(pool);
            if (sample.takeUnlessAllAreLent()) {
                sample.end();
                if (sample.wire().lacksLogin) {
                    throw sample.wire().noLogin();
                }
            }
            pool.fill();
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
        }
    }

    /** Refuses borrowers from now on, which the pool itself cannot do without waiting. True if any still hold on. */
    boolean stopLending() {
        closed = true;
        return pool.stats().active() > 0;
    }

    boolean isClosed() {
        return closed;
    }

    CommandNotRunException refusal() {
        return CommandNotRunException.unreachable("the client of " + name() + " is closed", null);
    }

    String name() {
        return pool.name();
    }

    /** An error counts as an answer: the user may lack the right to PING, or the server may be loading. */
    private boolean answersPing(Wire wire) {
        wire.ask(Protocol.Command.PING);
        return isCurrent(wire);
    }

    /** Whether waiting will not cure this failure to connect. */
    private static boolean isLasting(Throwable failure) {
        if (failure instanceof JedisDataException) {
            String reply = String.valueOf(failure.getMessage());
            return Stream.of("LOADING", "BUSY", "ERR max number of clients").noneMatch(reply::startsWith);
        }
        return failure.getCause() instanceof CertificateException;
    }

    static boolean isTimeout(JedisException failure) {
        return failure.getCause() instanceof PoolException.Timeout;
    }

    /** Each caller gets an exception of its own. */
    static JedisException copy(JedisException failure) {
        return failure.getCause() instanceof PoolException cause
                ? translate(cause)
                : new CommandNotRunException(String.valueOf(failure.getMessage()), failure);
    }

    private static JedisException translate(Exception failure) {
        String message = String.valueOf(failure.getMessage());
        return switch (failure) {
            case InterruptedException e -> {
                Thread.currentThread().interrupt();
                yield CommandNotRunException.interrupted();
            }
            case PoolException.OpenFailed e
            when e.getCause() instanceof JedisAccessControlException -> new JedisAccessControlException(message, e);
            case PoolException.Timeout e -> CommandNotRunException.unreachable(message, e);
            case PoolException.Closed e -> CommandNotRunException.unreachable(message, e);
            default -> new CommandNotRunException(message, failure);
        };
    }
}
