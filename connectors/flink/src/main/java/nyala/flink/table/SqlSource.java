package nyala.flink.table;

import java.time.DateTimeException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import nyala.flink.changes.ChangeSource;
import nyala.flink.client.Timestamps;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsReadingMetadata;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.connector.source.lookup.LookupOptions;
import org.apache.flink.table.connector.source.lookup.PartialCachingLookupProvider;
import org.apache.flink.table.connector.source.lookup.cache.DefaultLookupCache;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.types.DataType;

/** A declared table as a changelog, as a snapshot, or as the right side of a lookup join. */
final class SqlSource
    implements ScanTableSource, LookupTableSource, SupportsProjectionPushDown, SupportsReadingMetadata {
    private final SqlTable table;
    private final ReadableConfig options;
    /** The columns that the query reads, and then its metadata. */
    private DataType producedType;
    private List<String> metadata = List.of();

    SqlSource(SqlTable table) {
        this.table = table;
        options = table.options();
        producedType = table.type();
    }

    @Override
    public ChangelogMode getChangelogMode() {
        if (options.get(SqlOptions.SCAN_MODE) == SqlOptions.ScanMode.SNAPSHOT) return ChangelogMode.insertOnly();
        return hasBeforeImages() ? ChangelogMode.all() : ChangelogMode.upsert();
    }

    @Override
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
        List<SqlColumn> columns = columns();
        TypeInformation<RowData> type = context.createTypeInformation(producedType);
        ChangeSource.Builder<RowData> source =
            ChangeSource.builder(table.address(), type, new SqlChanges(columns, metadata, hasBeforeImages()))
                .columns(SqlColumn.namesOf(columns))
                .check(new DeclaredKey(table.address().table(), table.key(), Map.of())::check)
                .pollInterval(options.get(SqlOptions.SCAN_POLL_INTERVAL))
                .resnapshotOnExpiry(options.get(SqlOptions.SCAN_ON_EXPIRY) == SqlOptions.OnExpiry.RESNAPSHOT);
        options.getOptional(SqlOptions.SCAN_CONSUMER).ifPresent(source::consumer);
        switch (options.get(SqlOptions.SCAN_MODE)) {
            case EARLIEST -> { }
            case NOW -> source.fromNow();
            case TIMESTAMP -> source.from(parseTimestamp(options.get(SqlOptions.SCAN_TIMESTAMP)));
            case SNAPSHOT -> source.snapshotOnly();
        }
        return SourceProvider.of(source.build(), options.get(FactoryUtil.SOURCE_PARALLELISM));
    }

    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
        NyalaTableFactory.require(metadata.isEmpty(), "a lookup has no commit time: declare the table without one");
        List<SqlColumn> columns = columns();
        int[][] paths = context.getKeys();
        List<SqlColumn> keys = IntStream.range(0, paths.length).mapToObj(i -> columns.get(paths[i][0]).at(i)).toList();
        SqlLookup lookup = new SqlLookup(table.address(), columns, keys, options.get(LookupOptions.MAX_RETRIES));
        if (options.get(LookupOptions.CACHE_TYPE) == LookupOptions.LookupCacheType.NONE)
            return LookupFunctionProvider.of(lookup);
        return PartialCachingLookupProvider.of(lookup, DefaultLookupCache.fromConfig(options));
    }

    @Override
    public boolean supportsNestedProjection() {
        return false;
    }

    @Override
    public void applyProjection(int[][] fields, DataType projectedType) {
        producedType = projectedType;
        metadata = List.of(); // Flink names what is left of it next.
    }

    @Override
    public Map<String, DataType> listReadableMetadata() {
        return SqlChanges.METADATA;
    }

    @Override
    public void applyReadableMetadata(List<String> keys, DataType typeWithMetadata) {
        metadata = List.copyOf(keys);
        producedType = typeWithMetadata;
    }

    @Override
    public DynamicTableSource copy() {
        SqlSource copy = new SqlSource(table);
        copy.producedType = producedType;
        copy.metadata = metadata;
        return copy;
    }

    @Override
    public String asSummaryString() {
        return "Nyala table " + table.address().table();
    }

    private boolean hasBeforeImages() {
        return options.get(SqlOptions.SCAN_CHANGELOG) == SqlOptions.Changelog.ALL;
    }

    private List<SqlColumn> columns() {
        return SqlColumn.of(producedType, DataType.getFieldCount(producedType) - metadata.size());
    }

    private static long parseTimestamp(String text) {
        try {
            return text.matches("\\d+") ? Long.parseLong(text) : Timestamps.of(Instant.parse(text));
        } catch (DateTimeException | IllegalArgumentException bad) {
            throw new ValidationException("'scan.timestamp' takes one of Nyala's timestamps or a time such as "
                                          + "2026-01-31T12:00:00Z, not '" + text + "'");
        }
    }
}
