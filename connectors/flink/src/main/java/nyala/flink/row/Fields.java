package nyala.flink.row;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.types.Row;

/** Takes users' objects apart. */
public final class Fields {
    private Fields() {
    }

    /** The present values of a NamedRow, a Map, a Flink Row that has names, a POJO or a record. */
    public static NamedRow of(Object object) {
        if (object instanceof NamedRow row) return row;
        if (object instanceof Map<?, ?> map) {
            List<String> names = map.keySet().stream().map(String::valueOf).toList();
            return new NamedRow(new Columns(names), map.values().toArray());
        }
        if (object instanceof Row row) {
            Set<String> names = row.getFieldNames(true);
            if (names == null) throw new MappingException("a Row needs names: give its stream a Types.ROW_NAMED");
            return new NamedRow(new Columns(names), names.stream().map(row::getField).toArray());
        }
        return ObjectFields.of(object.getClass()).read(object);
    }
}
