package nyala.flink.sink;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TableCheck;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.MemorySize;

/** Writes a stream to one table. Records with the same key must reach the same subtask, in their order. */
public class TableSink<T> implements Sink<T> {
    public static final int DEFAULT_BATCH_ROWS = 5000;
    public static final Duration DEFAULT_FLUSH_INTERVAL = Duration.ofMillis(200);
    public static final String DEFAULT_PROGRESS_TABLE = "flink_sink_progress";
    public static final MemorySize DEFAULT_INTERVAL_SIZE_MAX = MemorySize.ofMebiBytes(64);
    private static final long serialVersionUID = 1L;

    final SinkSettings settings;
    final WriteMapper<T> mapper;

    TableSink(SinkSettings settings, WriteMapper<T> mapper) {
        this.settings = settings;
        this.mapper = mapper;
    }

    /** For a sink that upserts its records. */
    public static <T> Builder<T> builder(TableAddress address) {
        return builder(address, WriteMapper.upserts());
    }

    public static <T> Builder<T> builder(TableAddress address, WriteMapper<T> mapper) {
        return new Builder<>(address, mapper);
    }

    @Override
    public SinkWriter<T> createWriter(WriterInitContext context) throws IOException {
        return new DirectWriter<>(settings, mapper, context);
    }

    /** Flink 1.20 requires this form, but calls the other. */
    @Override
    @SuppressWarnings("deprecation")
    public final SinkWriter<T> createWriter(InitContext context) {
        throw new UnsupportedOperationException("this connector needs Flink 1.20");
    }

    public static final class Builder<T> {
        private final TableAddress address;
        private final WriteMapper<T> mapper;
        private Map<String, String> fieldsByColumn = Map.of();
        private int batchRows = DEFAULT_BATCH_ROWS;
        private Duration flushInterval = DEFAULT_FLUSH_INTERVAL;
        private boolean failsOnConflict;
        private TableCheck check;
        private boolean isExactlyOnce;
        private Reconciler reconciler;
        private String progressTable = DEFAULT_PROGRESS_TABLE;
        private MemorySize intervalSizeMax = DEFAULT_INTERVAL_SIZE_MAX;

        private Builder(TableAddress address, WriteMapper<T> mapper) {
            this.address = Objects.requireNonNull(address);
            this.mapper = Objects.requireNonNull(mapper);
        }

        /** From column to field, for the columns that do not take the field of their own name. */
        public Builder<T> fieldsByColumn(Map<String, String> overrides) {
            fieldsByColumn = Map.copyOf(overrides);
            return this;
        }

        /** The most rows that are sent at once. */
        public Builder<T> batchRows(int rows) {
            checkArgument(rows > 0, "a batch needs at least one row");
            batchRows = rows;
            return this;
        }

        /** The longest that a record waits for its batch to fill. Not for {@link #exactlyOnce}. */
        public Builder<T> flushInterval(Duration interval) {
            checkArgument(interval.toMillis() > 0, "the flush interval must be at least 1 ms");
            flushInterval = interval;
            return this;
        }

        /** Whether to fail, and not just count, an insert of a present key or an update or delete of a missing one. */
        public Builder<T> failOnConflict(boolean fails) {
            failsOnConflict = fails;
            return this;
        }

        /** Runs whenever the sink opens the table. */
        public Builder<T> check(TableCheck tableCheck) {
            check = tableCheck;
            return this;
        }

        /** Keeps each interval's writes in its checkpoint, and writes them once that is complete. */
        public Builder<T> exactlyOnce() {
            isExactlyOnce = true;
            return this;
        }

        /** The same, with a hook for an interval that was partly written. Without one, all of it is written again. */
        public Builder<T> exactlyOnce(Reconciler hook) {
            reconciler = Objects.requireNonNull(hook);
            return exactlyOnce();
        }

        /** Where {@link #exactlyOnce} notes which intervals are written. It is created if it is missing. */
        public Builder<T> progressTable(String name) {
            progressTable = Objects.requireNonNull(name);
            return this;
        }

        /** The most that {@link #exactlyOnce} keeps for one interval of one subtask. More fails the job. */
        public Builder<T> intervalSizeMax(MemorySize size) {
            checkArgument(size.getBytes() > 0 && size.getMebiBytes() <= 1024, "an interval may hold up to 1 GiB");
            intervalSizeMax = size;
            return this;
        }

        public TableSink<T> build() {
            SinkSettings settings = new SinkSettings(address, fieldsByColumn, batchRows, flushInterval, failsOnConflict,
                                                     check, reconciler, progressTable, intervalSizeMax.getBytes());
            return isExactlyOnce ? new CommittingSink<>(settings, mapper) : new TableSink<>(settings, mapper);
        }
    }
}
