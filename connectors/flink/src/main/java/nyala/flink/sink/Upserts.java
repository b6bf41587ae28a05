package nyala.flink.sink;

import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

final class Upserts<T> implements WriteMapper<T> {
    private static final long serialVersionUID = 1L;

    @Override
    public Write map(T record) {
        RowKind kind = record instanceof Row row ? row.getKind() : RowKind.INSERT;
        if (kind == RowKind.UPDATE_BEFORE) return null;
        return kind == RowKind.DELETE ? Write.delete(record) : Write.upsert(record);
    }
}
