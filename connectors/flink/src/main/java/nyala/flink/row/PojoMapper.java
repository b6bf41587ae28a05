package nyala.flink.row;

import java.lang.reflect.Constructor;

final class PojoMapper<T> implements RowMapper<T> {
    private static final long serialVersionUID = 1L;

    private final Class<T> type;
    private transient volatile Constructor<T> constructor;
    private transient volatile Matching last;

    PojoMapper(Class<T> type) {
        this.type = type;
    }

    @Override
    public T map(NamedRow row) throws ReflectiveOperationException {
        ObjectFields fields = ObjectFields.of(type);
        Matching matching = Matching.of(last, row.columns(), fields.names().names());
        last = matching;
        if (constructor == null) constructor = type.getConstructor();
        T object = constructor.newInstance();
        int[] positions = matching.positions();
        for (int i = 0; i < positions.length; i++) {
            if (positions[i] >= 0) fields.set(object, i, row.get(positions[i]));
        }
        return object;
    }
}
