package nyala.flink.changes;

import nyala.flink.row.NamedRow;
import nyala.flink.row.RowMapper;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.Collector;

record ChangeRows(RowMapper<Row> mapper) implements ChangeMapper<Row> {
    @Override
    public void map(Change change, Collector<Row> out) throws Exception {
        boolean isUpdate = change.kind() == Change.Kind.UPDATE;
        if (change.before() != null) emit(change.before(), isUpdate ? RowKind.UPDATE_BEFORE : RowKind.DELETE, out);
        if (change.after() != null) emit(change.after(), isUpdate ? RowKind.UPDATE_AFTER : RowKind.INSERT, out);
    }

    private void emit(NamedRow values, RowKind kind, Collector<Row> out) throws Exception {
        Row row = mapper.map(values);
        row.setKind(kind);
        out.collect(row);
    }
}
