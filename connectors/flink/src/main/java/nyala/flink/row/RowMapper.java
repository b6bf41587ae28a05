package nyala.flink.row;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.typeutils.PojoTypeInfo;
import org.apache.flink.api.java.typeutils.RowTypeInfo;

/** Makes one of the job's objects from a row. Several threads may call it at once. */
@FunctionalInterface
public interface RowMapper<T> extends Serializable {
    T map(NamedRow row) throws Exception;

    /**
     * For a POJO, or for a Row of {@code Types.ROW_NAMED}. Each field takes the value of its name, if there is one, and
     * values without a field are left out.
     */
    @SuppressWarnings("unchecked")
    static <T> RowMapper<T> byName(TypeInformation<T> type) {
        if (type instanceof RowTypeInfo rowType) return (RowMapper<T>)new FlinkRowMapper(rowType);
        checkArgument(type instanceof PojoTypeInfo, "%s is neither a POJO nor a Row, so it needs a RowMapper", type);
        return new PojoMapper<>(type.getTypeClass());
    }
}
