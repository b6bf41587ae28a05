package nyala.flink.changes;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TableCheck;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.java.typeutils.ResultTypeQueryable;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.types.Row;

/** A table's rows and then its changes, each once, and those of one key in their order. */
public final class ChangeSource<T> implements Source<T, TabletSplit, Discovery>, ResultTypeQueryable<T> {
    public static final Duration DEFAULT_POLL_INTERVAL = Duration.ofMillis(200);
    private static final long serialVersionUID = 1L;

    private final ChangeSettings settings;
    private final TypeInformation<T> type;
    private final ChangeMapper<T> mapper;

    private ChangeSource(ChangeSettings settings, TypeInformation<T> type, ChangeMapper<T> mapper) {
        this.settings = settings;
        this.type = type;
        this.mapper = mapper;
    }

    public static <T> Builder<T> builder(TableAddress address, TypeInformation<T> type, ChangeMapper<T> mapper) {
        return new Builder<>(address, type, mapper);
    }

    /** For the changes as they are, with whatever columns the table has. */
    public static Builder<Change> builder(TableAddress address) {
        return builder(address, new ChangeType(), (change, out) -> out.collect(change));
    }

    /** For Rows with a RowKind. The fields of {@code type}, a {@code Types.ROW_NAMED}, name the columns to read. */
    public static Builder<Row> rows(TableAddress address, TypeInformation<Row> type) {
        return builder(address, type, ChangeMapper.rows(type)).columns(List.of(((RowTypeInfo)type).getFieldNames()));
    }

    @Override
    public Boundedness getBoundedness() {
        return settings.isBounded() ? Boundedness.BOUNDED : Boundedness.CONTINUOUS_UNBOUNDED;
    }

    @Override
    public TypeInformation<T> getProducedType() {
        return type;
    }

    @Override
    public SourceReader<T, TabletSplit> createReader(SourceReaderContext context) {
        return new ChangeReader<>(settings, mapper, context);
    }

    @Override
    public SplitEnumerator<TabletSplit, Discovery> createEnumerator(SplitEnumeratorContext<TabletSplit> context) {
        return new TabletEnumerator(settings, context, Discovery.NONE);
    }

    @Override
    public SplitEnumerator<TabletSplit, Discovery> restoreEnumerator(SplitEnumeratorContext<TabletSplit> context,
                                                                     Discovery state) {
        return new TabletEnumerator(settings, context, state);
    }

    @Override
    public SimpleVersionedSerializer<TabletSplit> getSplitSerializer() {
        return new TabletSplit.Serializer();
    }

    @Override
    public SimpleVersionedSerializer<Discovery> getEnumeratorCheckpointSerializer() {
        return new Discovery.Serializer();
    }

    /** Unless told otherwise, a source that has no state starts with a snapshot. */
    public static final class Builder<T> {
        private final TableAddress address;
        private final TypeInformation<T> type;
        private final ChangeMapper<T> mapper;
        private String consumer;
        private List<String> columns;
        private ChangeSettings.Start start = ChangeSettings.Start.EARLIEST;
        private long fromTimestamp;
        private Duration pollInterval = DEFAULT_POLL_INTERVAL;
        private boolean resnapshotsOnExpiry;
        private TableCheck check;

        private Builder(TableAddress address, TypeInformation<T> type, ChangeMapper<T> mapper) {
            this.address = Objects.requireNonNull(address);
            this.type = Objects.requireNonNull(type);
            this.mapper = Objects.requireNonNull(mapper);
        }

        /** Holds the table's history back under this name, which no other reader of the table may use. */
        public Builder<T> consumer(String name) {
            checkArgument(!name.isEmpty(), "a consumer needs a name");
            consumer = name;
            return this;
        }

        /** Reads only these, and fails if one is gone. By default it reads all that the table has at the time. */
        public Builder<T> columns(List<String> names) {
            columns = List.copyOf(names);
            return this;
        }

        /** No snapshot: only the changes after the job's start. */
        public Builder<T> fromNow() {
            start = ChangeSettings.Start.NOW;
            return this;
        }

        /** No snapshot: the changes at and after a timestamp; see {@link Timestamps#of}. */
        public Builder<T> from(long timestamp) {
            checkArgument(timestamp >= 0, "a timestamp cannot be negative");
            start = ChangeSettings.Start.TIMESTAMP;
            fromTimestamp = timestamp;
            return this;
        }

        /** Ends after the snapshot, and holds no history. */
        public Builder<T> snapshotOnly() {
            start = ChangeSettings.Start.SNAPSHOT_ONLY;
            return this;
        }

        /** The least time from one look for changes to the next. */
        public Builder<T> pollInterval(Duration interval) {
            checkArgument(interval.toMillis() > 0, "the poll interval must be at least 1 ms");
            pollInterval = interval;
            return this;
        }

        /** Whether to read a tablet anew, and not fail, when its changes have expired. Its lost deletes stay lost. */
        public Builder<T> resnapshotOnExpiry(boolean resnapshots) {
            resnapshotsOnExpiry = resnapshots;
            return this;
        }

        /** Runs whenever the source starts. */
        public Builder<T> check(TableCheck tableCheck) {
            check = tableCheck;
            return this;
        }

        public ChangeSource<T> build() {
            String holder = start == ChangeSettings.Start.SNAPSHOT_ONLY ? null : consumer;
            ChangeSettings settings = new ChangeSettings(address, holder, columns, start, fromTimestamp, pollInterval,
                                                         resnapshotsOnExpiry, check);
            return new ChangeSource<>(settings, type, mapper);
        }
    }
}
