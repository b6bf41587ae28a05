package nyala.flink.table;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import nyala.flink.client.TableCheck;
import nyala.flink.row.Columns;
import nyala.flink.sink.Reconciler;
import nyala.flink.sink.TableSink;
import nyala.flink.sink.Write;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.sink.abilities.SupportsWritingMetadata;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.FlinkException;
import org.apache.flink.util.InstantiationUtil;

/** A declared table as the target of an INSERT. */
final class SqlSink implements DynamicTableSink, SupportsWritingMetadata {
    private final SqlTable table;
    private final ReadableConfig options;
    private final ClassLoader classLoader;
    private List<String> metadata = List.of();

    SqlSink(SqlTable table, ClassLoader classLoader) {
        this.table = table;
        this.classLoader = classLoader;
        options = table.options();
    }

    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
        if (requested.containsOnly(RowKind.INSERT)) return requested;
        NyalaTableFactory.require(!table.key().isEmpty(),
                                  "the query updates its rows, so declare the PRIMARY KEY of '" +
                                      table.address().table() + "'");
        NyalaTableFactory.require(options.get(SqlOptions.SINK_OPERATION) == Write.Kind.UPSERT,
                                  "the query updates its rows, so 'sink.operation' must be 'upsert'");
        return ChangelogMode.upsert();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
        List<SqlColumn> columns = written(context);
        Map<String, String> overrides = options.get(SqlOptions.SINK_FIELDS);
        SqlWrites writes = new SqlWrites(columns, options.get(SqlOptions.SINK_OPERATION), metadata,
                                         DataType.getFieldCount(table.type()));
        TableSink.Builder<RowData> sink =
            TableSink.builder(table.address(), writes)
                .check(checkOf(SqlColumn.namesOf(columns),
                               new DeclaredKey(table.address().table(), table.key(), overrides)))
                .fieldsByColumn(overrides)
                .batchRows(options.get(SqlOptions.SINK_BATCH_ROWS))
                .flushInterval(options.get(SqlOptions.SINK_FLUSH_INTERVAL))
                .failOnConflict(options.get(SqlOptions.SINK_FAIL_ON_CONFLICT))
                .progressTable(options.get(SqlOptions.SINK_PROGRESS_TABLE))
                .intervalSizeMax(options.get(SqlOptions.SINK_INTERVAL_SIZE_MAX));
        if (options.get(SqlOptions.SINK_EXACTLY_ONCE)) sink.exactlyOnce();
        options.getOptional(SqlOptions.SINK_RECONCILER).ifPresent(name -> sink.exactlyOnce(reconciler(name)));
        return SinkV2Provider.of(sink.build(), options.get(FactoryUtil.SINK_PARALLELISM));
    }

    @Override
    public Map<String, DataType> listWritableMetadata() {
        return SqlWrites.METADATA;
    }

    @Override
    public void applyWritableMetadata(List<String> keys, DataType consumedType) {
        metadata = List.copyOf(keys);
    }

    @Override
    public DynamicTableSink copy() {
        SqlSink copy = new SqlSink(table, classLoader);
        copy.metadata = metadata;
        return copy;
    }

    @Override
    public String asSummaryString() {
        return "Nyala table " + table.address().table();
    }

    /** If the INSERT lists columns, the others are left alone, and do not get the NULLs that Flink pads rows with. */
    private List<SqlColumn> written(Context context) {
        List<SqlColumn> all = SqlColumn.of(table.type(), DataType.getFieldCount(table.type()));
        int[][] listed = context.getTargetColumns().orElse(new int[0][]);
        if (listed.length == 0) return all;
        List<String> names = Arrays.stream(listed).map(path -> table.names().get(path[0])).toList();
        return all.stream().filter(column -> names.contains(column.name())).toList();
    }

    /** Unlike an object's spare field, a declared column that the table lacks is a mistake. */
    private static TableCheck checkOf(List<String> fields, DeclaredKey key) {
        return schema -> {
            key.check(schema);
            Columns present = Columns.of(schema);
            for (String field : fields) {
                if (!key.overrides().containsValue(field)) present.require(field);
            }
        };
    }

    private Reconciler reconciler(String className) {
        try {
            return InstantiationUtil.instantiate(className, Reconciler.class, classLoader);
        } catch (FlinkException | ClassCastException failure) {
            throw new ValidationException("'sink.reconciler': '" + className + "' is not a Reconciler", failure);
        }
    }
}
