package nyala.flink.row;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.types.RowUtils;

final class FlinkRowMapper implements RowMapper<Row> {
    private static final long serialVersionUID = 1L;

    private final List<String> names;
    private final Class<?>[] types;
    private final LinkedHashMap<String, Integer> positionsByName = new LinkedHashMap<>();
    private transient volatile Matching last;

    FlinkRowMapper(RowTypeInfo type) {
        names = List.of(type.getFieldNames());
        types = Arrays.stream(type.getFieldTypes()).map(TypeInformation::getTypeClass).toArray(Class<?>[] ::new);
        for (String name : names) positionsByName.put(name, positionsByName.size());
    }

    @Override
    public Row map(NamedRow row) {
        Matching matching = Matching.of(last, row.columns(), names);
        last = matching;
        int[] positions = matching.positions();
        Object[] values = new Object[types.length];
        for (int i = 0; i < values.length; i++) {
            try {
                if (positions[i] >= 0) values[i] = Values.convert(row.get(positions[i]), types[i]);
            } catch (MappingException misfit) {
                throw misfit.at("field '" + names.get(i) + "'");
            }
        }
        return RowUtils.createRowWithNamedPositions(RowKind.INSERT, values, positionsByName);
    }
}
