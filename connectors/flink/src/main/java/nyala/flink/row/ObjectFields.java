package nyala.flink.row;

import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The fields of a class, inherited and private ones too, but for those that are static or transient. */
final class ObjectFields {
    private static final ClassValue<ObjectFields> KNOWN = new ClassValue<>() {
        @Override
        protected ObjectFields computeValue(Class<?> type) {
            return new ObjectFields(type);
        }
    };

    private final Columns names;
    private final Field[] fields;
    private final Class<?>[] boxedTypes;

    private ObjectFields(Class<?> type) {
        Map<String, Field> found = new LinkedHashMap<>();
        for (Class<?> level = type; level != null; level = level.getSuperclass()) {
            for (Field field : level.getDeclaredFields()) {
                int modifiers = field.getModifiers();
                if (Modifier.isStatic(modifiers) || Modifier.isTransient(modifiers) || field.isSynthetic()) continue;
                if (!field.trySetAccessible()) throw new MappingException("the fields of " + type + " are not open");
                found.putIfAbsent(field.getName(), field);
            }
        }
        names = new Columns(found.keySet());
        fields = found.values().toArray(Field[] ::new);
        boxedTypes = new Class<?>[ fields.length ];
        Arrays.setAll(boxedTypes, i -> MethodType.methodType(fields[i].getType()).wrap().returnType());
    }

    static ObjectFields of(Class<?> type) {
        return KNOWN.get(type);
    }

    Columns names() {
        return names;
    }

    NamedRow read(Object object) {
        Object[] values = new Object[fields.length];
        try {
            for (int i = 0; i < fields.length; i++) values[i] = fields[i].get(object);
        } catch (IllegalAccessException impossible) {
            throw new IllegalStateException(impossible);
        }
        return new NamedRow(names, values);
    }

    void set(Object object, int position, Object value) throws IllegalAccessException {
        Field field = fields[position];
        try {
            if (value == null && field.getType().isPrimitive())
                throw new MappingException("NULL does not fit " + field.getType());
            field.set(object, Values.convert(value, boxedTypes[position]));
        } catch (MappingException misfit) {
            throw misfit.at("field '" + field.getName() + "'");
        }
    }
}
