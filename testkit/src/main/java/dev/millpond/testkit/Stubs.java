package dev.millpond.testkit;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Optional;
import java.util.stream.Stream;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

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
        String parent = Type.getInternalName(base);
        var type = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        // Public, because some pools reach a driver's methods by reflection.
        int access = Opcodes.ACC_PUBLIC | Opcodes.ACC_FINAL;
        type.visit(Opcodes.V21, access, Type.getInternalName(Nothing.class) + label, null, parent, null);
        MethodVisitor constructor = type.visitMethod(0, "<init>", "()V", null, null);
        constructor.visitVarInsn(Opcodes.ALOAD, 0);
        constructor.visitMethodInsn(Opcodes.INVOKESPECIAL, parent, "<init>", "()V", false);
        constructor.visitInsn(Opcodes.RETURN);
        constructor.visitMaxs(0, 0);
        for (Method method : base.getInterfaces()[0].getMethods()) {
            String descriptor = Type.getMethodDescriptor(method);
            body(type.visitMethod(Opcodes.ACC_PUBLIC, method.getName(), descriptor, null, null), base, label, method);
        }
        byte[] bytes = type.toByteArray();
        return Unchecked.call(() -> {
            var lookup = MethodHandles.lookup();
            return lookup.findConstructor(lookup.defineClass(bytes), MethodType.methodType(void.class))
                    .asType(MethodType.methodType(Nothing.class));
        });
    }

    private static void body(MethodVisitor code, Class<?> base, String label, Method method) {
        String parent = Type.getInternalName(base);
        code.visitVarInsn(Opcodes.ALOAD, 0);
        code.visitLdcInsn(label + "." + method.getName());
        code.visitMethodInsn(Opcodes.INVOKEVIRTUAL, parent, "before", "(Ljava/lang/String;)V", false);
        Type result = Type.getReturnType(method);
        Method written = handWritten(base, method).orElse(null);
        if (written != null) {
            code.visitVarInsn(Opcodes.ALOAD, 0);
            int slot = 1;
            for (Type parameter : Type.getArgumentTypes(written)) {
                code.visitVarInsn(parameter.getOpcode(Opcodes.ILOAD), slot);
                slot += parameter.getSize();
            }
            String descriptor = Type.getMethodDescriptor(written);
            code.visitMethodInsn(Opcodes.INVOKESPECIAL, parent, written.getName(), descriptor, false);
        } else {
            code.visitInsn(zero(result));
        }
        code.visitInsn(result.getOpcode(Opcodes.IRETURN));
        code.visitMaxs(0, 0);
    }

    private static int zero(Type type) {
        return switch (type.getSort()) {
            case Type.VOID -> Opcodes.NOP;
            case Type.OBJECT, Type.ARRAY -> Opcodes.ACONST_NULL;
            case Type.LONG -> Opcodes.LCONST_0;
            case Type.FLOAT -> Opcodes.FCONST_0;
            case Type.DOUBLE -> Opcodes.DCONST_0;
            default -> Opcodes.ICONST_0;
        };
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
}
