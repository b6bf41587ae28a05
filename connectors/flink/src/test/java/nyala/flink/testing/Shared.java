package nyala.flink.testing;

import java.io.Serializable;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** A value that stays the same object when the function that holds it is serialized into the in-process cluster. */
public final class Shared<T> implements Serializable {
    private static final long serialVersionUID = 1L;
    private static final Map<UUID, Object> VALUES = new ConcurrentHashMap<>();

    private final UUID id = UUID.randomUUID();

    public Shared(T value) {
        VALUES.put(id, value);
    }

    @SuppressWarnings("unchecked")
    public T get() {
        return (T)VALUES.get(id);
    }
}
