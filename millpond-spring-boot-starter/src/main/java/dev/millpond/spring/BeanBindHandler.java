package dev.millpond.spring;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;

/** Offers each bean with {@code ConfigurationProperties} to code of ours before Boot binds it. */
final class BeanBindHandler extends AbstractBindHandler {
    @FunctionalInterface
    interface Claim {
        /** Returns whether Boot is to leave the bean alone. */
        boolean takes(Object bean, ConfigurationPropertyName prefix, Binder binder);
    }

    private final Claim claim;

    BeanBindHandler(BindHandler boots, Claim claim) {
        super(boots);
        this.claim = claim;
    }

    @Override
    public <T> @Nullable Bindable<T> onStart(
            ConfigurationPropertyName prefix, Bindable<T> target, BindContext context) {
        Supplier<T> existing = target.getValue();
        Object bean = context.getDepth() == 0 && existing != null ? existing.get() : null;
        return bean != null && claim.takes(bean, prefix, context.getBinder())
                ? null
                : super.onStart(prefix, target, context);
    }
}
