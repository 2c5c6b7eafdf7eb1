package dev.millpond.testkit;

import static java.lang.constant.ConstantDescs.CD_String;
import static java.lang.constant.ConstantDescs.CD_void;
import static java.lang.constant.ConstantDescs.INIT_NAME;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.TypeKind;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Writes the six hundred JDBC methods that nobody wants to read, as an ordinary subclass of each {@link Nothing}.
 *
 * <p>Each method tells the script, then calls the base class's own version. If there is none, it calls a method named
 * {@code any...} whose result fits, or else returns zero or null.
 */
final class Stubs {
    private Stubs() {}

    /** Returns the subclass's constructor. The script hears of calls as {@code label.method}. */
    static MethodHandle complete(Class<? extends Nothing> base, String label) {
        ClassDesc parent = ClassDesc.of(base.getName());
        byte[] bytes = ClassFile.of().build(ClassDesc.of(Nothing.class.getName() + label), type -> {
            // Public, because some pools reach a driver's methods by reflection.
            type.withSuperclass(parent).withFlags(ClassFile.ACC_PUBLIC | ClassFile.ACC_FINAL);
            type.withMethodBody(
                    INIT_NAME,
                    MTD_void,
                    0,
                    code -> code.aload(0)
                            .invokespecial(parent, INIT_NAME, MTD_void)
                            .return_());
            for (Method method : base.getInterfaces()[0].getMethods()) {
                type.withMethodBody(
                        method.getName(),
                        descriptor(method),
                        ClassFile.ACC_PUBLIC,
                        code -> body(code, base, label, method));
            }
        });
        return Unchecked.call(() -> {
            var lookup = MethodHandles.lookup();
            return lookup.findConstructor(lookup.defineClass(bytes), MethodType.methodType(void.class))
                    .asType(MethodType.methodType(Nothing.class));
        });
    }

    private static void body(CodeBuilder code, Class<?> base, String label, Method method) {
        ClassDesc parent = ClassDesc.of(base.getName());
        code.aload(0)
                .loadConstant(label + "." + method.getName())
                .invokevirtual(parent, "before", MethodTypeDesc.of(CD_void, CD_String));
        TypeKind result = TypeKind.from(method.getReturnType());
        Optional<Method> written = handWritten(base, method);
        if (written.isPresent()) {
            Class<?>[] parameters = written.get().getParameterTypes();
            code.aload(0);
            for (int i = 0; i < parameters.length; i++) {
                code.loadLocal(TypeKind.from(parameters[i]), code.parameterSlot(i));
            }
            code.invokespecial(parent, written.get().getName(), descriptor(written.get()));
        } else {
            switch (result) {
                case VOID -> {}
                case REFERENCE -> code.aconst_null();
                case LONG -> code.lconst_0();
                case FLOAT -> code.fconst_0();
                case DOUBLE -> code.dconst_0();
                default -> code.iconst_0();
            }
        }
        code.return_(result);
    }

    private static Optional<Method> handWritten(Class<?> base, Method method) {
        Method own = Unchecked.call(() -> base.getMethod(method.getName(), method.getParameterTypes()));
        if (!own.getDeclaringClass().isInterface() && !Modifier.isAbstract(own.getModifiers())) {
            return Optional.of(own);
        }
        Class<?> wanted = method.getReturnType();
        return Stream.of(base.getDeclaredMethods())
                .filter(any -> any.getName().startsWith("any"))
                .filter(any -> wanted != Object.class && wanted.isAssignableFrom(any.getReturnType()))
                .findFirst();
    }

    private static MethodTypeDesc descriptor(Method method) {
        return MethodType.methodType(method.getReturnType(), method.getParameterTypes())
                .describeConstable()
                .orElseThrow();
    }
}
