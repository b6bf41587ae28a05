package nyala.flink.table;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import nyala.flink.row.Columns;
import nyala.flink.row.MappingException;
import nyala.flink.row.NamedRow;
import nyala.flink.sink.Write;
import nyala.flink.sink.WriteMapper;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.RowKind;

/**
 * A row of Flink SQL as a write. Its metadata columns, which follow the physical ones, say what is special about it.
 */
final class SqlWrites implements WriteMapper<RowData> {
    private static final long serialVersionUID = 1L;
    private static final String OPERATION = "operation", UNTOUCHED = "untouched";
    private static final String TIMESTAMP = "propagated_timestamp", CONSISTENCY = "consistency";
    static final Map<String, DataType> METADATA =
        new TreeMap<>(Map.of(OPERATION, DataTypes.STRING(), UNTOUCHED, DataTypes.ARRAY(DataTypes.STRING()), TIMESTAMP,
                             DataTypes.BIGINT(), CONSISTENCY, DataTypes.STRING()));

    private final List<SqlColumn> columns;
    private final Write.Kind defaultKind;
    private final List<String> metadata;
    private final int metadataStart;
    private transient Columns names;

    SqlWrites(List<SqlColumn> columns, Write.Kind defaultKind, List<String> metadata, int metadataStart) {
        this.columns = columns;
        this.defaultKind = defaultKind;
        this.metadata = metadata;
        this.metadataStart = metadataStart;
    }

    @Override
    public Write map(RowData row) {
        if (row.getRowKind() == RowKind.UPDATE_BEFORE) return null;
        if (names == null) names = new Columns(SqlColumn.namesOf(columns));
        Object[] values = new Object[columns.size()];
        for (int i = 0; i < values.length; i++) values[i] = columns.get(i).fromFlink(row);
        boolean isDelete = row.getRowKind() == RowKind.DELETE;
        Write write = Write.of(isDelete ? Write.Kind.DELETE : kindOf(row), new NamedRow(names, values));
        for (int i = 0; i < metadata.size(); i++) {
            int position = metadataStart + i;
            if (row.isNullAt(position)) continue;
            write = switch (metadata.get(i)) {
                case UNTOUCHED -> write.leaving(namesIn(row.getArray(position)));
                case TIMESTAMP -> write.after(row.getLong(position));
                case CONSISTENCY -> write.with(parse(Write.Consistency.class, row.getString(position)));
                default -> write;
            };
        }
        return write;
    }

    private Write.Kind kindOf(RowData row) {
        int index = metadata.indexOf(OPERATION);
        if (index < 0 || row.isNullAt(metadataStart + index)) return defaultKind;
        return parse(Write.Kind.class, row.getString(metadataStart + index));
    }

    /** A CASE pads its shorter literals with spaces. */
    private static <E extends Enum<E>> E parse(Class<E> type, StringData text) {
        for (E constant : type.getEnumConstants()) {
            if (constant.name().equalsIgnoreCase(text.toString().strip())) return constant;
        }
        throw new MappingException("'" + text + "' is none of " + Arrays.toString(type.getEnumConstants()));
    }

    private static String[] namesIn(ArrayData array) {
        IntStream positions = IntStream.range(0, array.size()).filter(i -> !array.isNullAt(i));
        return positions.mapToObj(i -> array.getString(i).toString()).toArray(String[] ::new);
    }
}
