package nyala.flink.table;

import java.util.List;
import java.util.Set;
import nyala.flink.client.TableAddress;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.UniqueConstraint;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.lookup.LookupOptions;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.factories.FactoryUtil;

/** What Flink SQL finds for {@code 'connector' = 'nyala'}. */
public final class NyalaTableFactory implements DynamicTableSourceFactory, DynamicTableSinkFactory {
    @Override
    public String factoryIdentifier() {
        return "nyala";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of(SqlOptions.MASTERS);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return SqlOptions.OPTIONAL;
    }

    @Override
    public DynamicTableSource createDynamicTableSource(Context context) {
        SqlTable table = tableOf(context);
        ReadableConfig options = table.options();
        boolean startsAtTimestamp = options.get(SqlOptions.SCAN_MODE) == SqlOptions.ScanMode.TIMESTAMP;
        require(startsAtTimestamp == options.getOptional(SqlOptions.SCAN_TIMESTAMP).isPresent(),
                "'scan.mode' = 'timestamp' and 'scan.timestamp' go together");
        require(options.get(SqlOptions.SCAN_CHANGELOG) == SqlOptions.Changelog.ALL || !table.key().isEmpty(),
                "'scan.changelog' = 'upsert' needs a PRIMARY KEY");
        require(options.get(LookupOptions.CACHE_TYPE) != LookupOptions.LookupCacheType.FULL,
                "'lookup.cache' may be NONE or PARTIAL");
        return new SqlSource(table);
    }

    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
        return new SqlSink(tableOf(context), context.getClassLoader());
    }

    static void require(boolean condition, String message) {
        if (!condition) throw new ValidationException(message);
    }

    private SqlTable tableOf(Context context) {
        FactoryUtil.TableFactoryHelper helper = FactoryUtil.createTableFactoryHelper(this, context);
        helper.validate();
        ReadableConfig options = helper.getOptions();
        String name = options.getOptional(SqlOptions.TABLE).orElse(context.getObjectIdentifier().getObjectName());
        TableAddress address = new TableAddress(options.get(SqlOptions.MASTERS), name, options.get(SqlOptions.TIMEOUT));
        ResolvedSchema schema = context.getCatalogTable().getResolvedSchema();
        List<String> key = schema.getPrimaryKey().map(UniqueConstraint::getColumns).orElse(List.of());
        return new SqlTable(address, options, context.getPhysicalRowDataType(), key, schema.getColumnNames());
    }
}
