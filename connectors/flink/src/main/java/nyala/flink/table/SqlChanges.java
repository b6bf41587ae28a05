package nyala.flink.table;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import nyala.flink.changes.Change;
import nyala.flink.changes.ChangeMapper;
import nyala.flink.client.Timestamps;
import nyala.flink.row.NamedRow;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.Collector;

/** A change as Flink SQL's changelog rows, each followed by the metadata that the query asks for. */
record SqlChanges(List<SqlColumn> columns, List<String> metadata, boolean hasBeforeImages)
    implements ChangeMapper<RowData> {
    static final Map<String, DataType> METADATA = new TreeMap<>(
        Map.of("commit_time", DataTypes.TIMESTAMP_LTZ(6).notNull(), "commit_timestamp", DataTypes.BIGINT().notNull()));

    @Override
    public void map(Change change, Collector<RowData> out) {
        boolean isUpdate = change.kind() == Change.Kind.UPDATE;
        if (change.before() != null && (hasBeforeImages || !isUpdate))
            out.collect(toRow(change, change.before(), isUpdate ? RowKind.UPDATE_BEFORE : RowKind.DELETE));
        if (change.after() != null)
            out.collect(toRow(change, change.after(), isUpdate ? RowKind.UPDATE_AFTER : RowKind.INSERT));
    }

    private RowData toRow(Change change, NamedRow values, RowKind kind) {
        GenericRowData row = SqlColumn.toFlink(columns, values, metadata.size());
        row.setRowKind(kind);
        for (int i = 0; i < metadata.size(); i++) {
            long timestamp = change.timestamp();
            boolean isTime = metadata.get(i).equals("commit_time");
            row.setField(columns.size() + i,
                         isTime ? TimestampData.fromInstant(Timestamps.toInstant(timestamp)) : timestamp);
        }
        return row;
    }
}
