package nyala.flink.changes;

import java.util.Map;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.typeinfo.TypeInfoFactory;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.TypeSerializer;

/** Tells Flink how to move a {@link Change}. */
public final class ChangeType extends TypeInformation<Change> {
    private static final long serialVersionUID = 1L;

    public static final class Factory extends TypeInfoFactory<Change> {
        @Override
        public TypeInformation<Change> createTypeInfo(java.lang.reflect.Type type,
                                                      Map<String, TypeInformation<?>> parameters) {
            return new ChangeType();
        }
    }

    @Override
    public boolean isBasicType() {
        return false;
    }

    @Override
    public boolean isTupleType() {
        return false;
    }

    @Override
    public int getArity() {
        return 1;
    }

    @Override
    public int getTotalFields() {
        return 1;
    }

    @Override
    public Class<Change> getTypeClass() {
        return Change.class;
    }

    @Override
    public boolean isKeyType() {
        return false;
    }

    @Override
    @SuppressWarnings("deprecation") // Flink 1.20 requires this form.
    public TypeSerializer<Change> createSerializer(ExecutionConfig config) {
        return new ChangeSerializer();
    }

    @Override
    public String toString() {
        return "Change";
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ChangeType;
    }

    @Override
    public int hashCode() {
        return Change.class.getName().hashCode();
    }

    @Override
    public boolean canEqual(Object other) {
        return equals(other);
    }
}
