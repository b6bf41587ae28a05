package nyala.flink.table;

import java.time.Duration;
import java.util.Map;
import java.util.Set;
import nyala.flink.changes.ChangeSource;
import nyala.flink.client.TableAddress;
import nyala.flink.sink.TableSink;
import nyala.flink.sink.Write;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.table.connector.source.lookup.LookupOptions;
import org.apache.flink.table.factories.FactoryUtil;

/** The options of {@code 'connector' = 'nyala'}. docs/flink.md describes them. */
final class SqlOptions {
    enum ScanMode { EARLIEST, NOW, TIMESTAMP, SNAPSHOT }

    enum OnExpiry { FAIL, RESNAPSHOT }

    enum Changelog { ALL, UPSERT }

    static final ConfigOption<String> MASTERS = text("masters").noDefaultValue();
    static final ConfigOption<String> TABLE = text("table").noDefaultValue();
    static final ConfigOption<Duration> TIMEOUT = duration("timeout", TableAddress.DEFAULT_TIMEOUT);

    static final ConfigOption<ScanMode> SCAN_MODE = choice("scan.mode", ScanMode.EARLIEST);
    static final ConfigOption<String> SCAN_TIMESTAMP = text("scan.timestamp").noDefaultValue();
    static final ConfigOption<String> SCAN_CONSUMER = text("scan.consumer").noDefaultValue();
    static final ConfigOption<Duration> SCAN_POLL_INTERVAL =
        duration("scan.poll-interval", ChangeSource.DEFAULT_POLL_INTERVAL);
    static final ConfigOption<OnExpiry> SCAN_ON_EXPIRY = choice("scan.on-expiry", OnExpiry.FAIL);
    static final ConfigOption<Changelog> SCAN_CHANGELOG = choice("scan.changelog", Changelog.ALL);

    static final ConfigOption<Write.Kind> SINK_OPERATION = choice("sink.operation", Write.Kind.UPSERT);
    static final ConfigOption<Map<String, String>> SINK_FIELDS =
        ConfigOptions.key("sink.fields-by-column").mapType().defaultValue(Map.of());
    static final ConfigOption<Integer> SINK_BATCH_ROWS =
        ConfigOptions.key("sink.batch-rows").intType().defaultValue(TableSink.DEFAULT_BATCH_ROWS);
    static final ConfigOption<Duration> SINK_FLUSH_INTERVAL =
        duration("sink.flush-interval", TableSink.DEFAULT_FLUSH_INTERVAL);
    static final ConfigOption<Boolean> SINK_FAIL_ON_CONFLICT = flag("sink.fail-on-conflict");
    static final ConfigOption<Boolean> SINK_EXACTLY_ONCE = flag("sink.exactly-once");
    static final ConfigOption<String> SINK_RECONCILER = text("sink.reconciler").noDefaultValue();
    static final ConfigOption<String> SINK_PROGRESS_TABLE =
        text("sink.progress-table").defaultValue(TableSink.DEFAULT_PROGRESS_TABLE);
    static final ConfigOption<MemorySize> SINK_INTERVAL_SIZE_MAX =
        ConfigOptions.key("sink.interval-size-max").memoryType().defaultValue(TableSink.DEFAULT_INTERVAL_SIZE_MAX);

    static final Set<ConfigOption<?>> OPTIONAL = Set.of(
        TABLE, TIMEOUT, SCAN_MODE, SCAN_TIMESTAMP, SCAN_CONSUMER, SCAN_POLL_INTERVAL, SCAN_ON_EXPIRY, SCAN_CHANGELOG,
        FactoryUtil.SOURCE_PARALLELISM, SINK_OPERATION, SINK_FIELDS, SINK_BATCH_ROWS, SINK_FLUSH_INTERVAL,
        SINK_FAIL_ON_CONFLICT, SINK_EXACTLY_ONCE, SINK_RECONCILER, SINK_PROGRESS_TABLE, SINK_INTERVAL_SIZE_MAX,
        FactoryUtil.SINK_PARALLELISM, LookupOptions.CACHE_TYPE, LookupOptions.MAX_RETRIES,
        LookupOptions.PARTIAL_CACHE_MAX_ROWS, LookupOptions.PARTIAL_CACHE_EXPIRE_AFTER_WRITE,
        LookupOptions.PARTIAL_CACHE_EXPIRE_AFTER_ACCESS, LookupOptions.PARTIAL_CACHE_CACHE_MISSING_KEY);

    private SqlOptions() {
    }

    private static ConfigOptions.TypedConfigOptionBuilder<String> text(String key) {
        return ConfigOptions.key(key).stringType();
    }

    private static ConfigOption<Boolean> flag(String key) {
        return ConfigOptions.key(key).booleanType().defaultValue(false);
    }

    private static ConfigOption<Duration> duration(String key, Duration initial) {
        return ConfigOptions.key(key).durationType().defaultValue(initial);
    }

    private static <E extends Enum<E>> ConfigOption<E> choice(String key, E initial) {
        return ConfigOptions.key(key).enumType(initial.getDeclaringClass()).defaultValue(initial);
    }
}
