package dev.millpond.redis;

import dev.millpond.pool.Lease;
import dev.millpond.pool.Pool;
import dev.millpond.pool.PoolBuilder;
import dev.millpond.pool.PoolException;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;

/** The pool engine, told how to check a Redis connection, and with its failures put in Jedis's terms. */
final class WirePool {
    final Pool<Wire> pool;

    private final Supplier<Address> address;

    WirePool(
            String name,
            Supplier<Address> address,
            Settings settings,
            PoolBuilder<Wire> builder,
            Consumer<PoolBuilder<?>> tuning) {
        this.address = address;
        builder.name(name)
                .openTimeout(settings.timeout().plusMillis(settings.config().getConnectionTimeoutMillis()))
                .checkTimeout(settings.timeout())
                .check(this::answersPing)
                .failFastOn(WirePool::isLasting);
        tuning.accept(builder);
        this.pool = builder.build();
    }

    /** Borrows a connection that may have died while idle. */
    Lease<Wire> borrow() {
        try {
            return pool.get();
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
        }
    }

    /** Borrows a connection that is {@linkplain #isLive live}, waiting no longer than this in all. */
    Lease<Wire> borrowLive(Duration patience) {
        try {
            Lease<Wire> lease = pool.get(patience);
            if (!isLive(lease.value())) {
                long deadline = System.nanoTime() + patience.toNanos();
                do {
                    lease.discard();
                    lease = pool.get(Duration.ofNanos(deadline - System.nanoTime()));
                } while (!isLive(lease.value()));
            }
            return lease;
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
        }
    }

    /** Exchanges the lease's connection for a live one, ahead of other waiters. If that throws, the lease has ended. */
    void replace(Lease<Wire> lease) {
        try {
            do {
                lease.replace();
            } while (!isLive(lease.value()));
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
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
            pool.fill();
        } catch (InterruptedException | PoolException e) {
            throw translate(e);
        }
    }

    String name() {
        return pool.name();
    }

    /** An error counts as an answer: the user may lack the right to PING, or the server may be loading. */
    private boolean answersPing(Wire wire) {
        wire.sendCommand(Protocol.Command.PING);
        wire.flush();
        wire.read();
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
                : CommandNotRunException.interrupted();
    }

    private static JedisException translate(Exception failure) {
        String message = String.valueOf(failure.getMessage());
        return switch (failure) {
            case InterruptedException _ -> {
                Thread.currentThread().interrupt();
                yield CommandNotRunException.interrupted();
            }
            case PoolException.OpenFailed e
            when e.getCause() instanceof JedisAccessControlException -> new JedisAccessControlException(message, e);
            case PoolException.Timeout _, PoolException.Closed _ ->
                CommandNotRunException.unreachable(message, failure);
            default -> new CommandNotRunException(message, failure);
        };
    }
}
