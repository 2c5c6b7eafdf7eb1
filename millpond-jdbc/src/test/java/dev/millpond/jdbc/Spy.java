package dev.millpond.jdbc;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import javax.sql.DataSource;

/** An application's own data source, whose connections tell a test of each call before they make it. */
final class Spy {
    interface Listener {
        void before(String method, Object[] arguments) throws Exception;
    }

    private Spy() {}

    static DataSource on(Sandbox box, Listener listener) {
        return (DataSource) Proxy.newProxyInstance(
                Spy.class.getClassLoader(),
                new Class<?>[] {DataSource.class},
                (source, method, arguments) ->
                        watch(DriverManager.getConnection(box.url(), box.name, box.password), listener));
    }

    private static Object watch(Connection raw, Listener listener) {
        return Proxy.newProxyInstance(
                Spy.class.getClassLoader(), new Class<?>[] {Connection.class}, (connection, method, arguments) -> {
                    listener.before(method.getName(), arguments);
                    try {
                        return method.invoke(raw, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
    }
}
