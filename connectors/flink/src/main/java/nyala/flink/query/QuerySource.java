package nyala.flink.query;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import nyala.flink.client.FeedClient;
import nyala.flink.client.TableAddress;
import nyala.flink.row.RowMapper;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.AsyncDataStream;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Either;

/** Turns a stream of queries on one table into a stream of their rows. */
public final class QuerySource<T> {
    private static final int PLANS_IN_FLIGHT_MAX = 100;

    private final QuerySettings settings;
    private final TypeInformation<T> type;
    private final RowMapper<T> mapper;
    private final int readers;
    private final boolean hasReaderPerTablet;

    private QuerySource(Builder<T> builder) {
        settings = new QuerySettings(builder.address, builder.hasConsistentOrder, builder.isFaultTolerant,
                                     builder.scannerThreads, builder.bufferRows, builder.rowsPerInterval);
        type = builder.type;
        mapper = builder.mapper;
        readers = builder.readers;
        hasReaderPerTablet = builder.hasReaderPerTablet;
    }

    /** For POJOs or named Rows, whose fields take the columns by name. */
    public static <T> Builder<T> builder(TableAddress address, TypeInformation<T> type) {
        return builder(address, type, RowMapper.byName(type));
    }

    public static <T> Builder<T> builder(TableAddress address, TypeInformation<T> type, RowMapper<T> mapper) {
        return new Builder<>(address, type, mapper);
    }

    public QueryResults<QueryControl, T> read(DataStream<String> queries) throws IOException {
        return read(queries, Types.POJO(QueryControl.class), control -> control);
    }

    /** With control records of the job's own type. */
    public <C> QueryResults<C, T> read(DataStream<String> queries, TypeInformation<C> controlType,
                                       ControlMapper<C> controls) throws IOException {
        StreamExecutionEnvironment environment = queries.getExecutionEnvironment();
        checkArgument(settings.rowsPerInterval() == Long.MAX_VALUE ||
                          environment.getCheckpointConfig().isCheckpointingEnabled(),
                      "a cap on the rows of an interval needs checkpoints; enable them first");
        // The client's own timeout ends a plan that hangs.
        DataStream<QueryPlan> plans =
            AsyncDataStream
                .orderedWait(queries, new QueryPlanner(settings.address()), 0, TimeUnit.SECONDS, PLANS_IN_FLIGHT_MAX)
                .name("Plan queries on " + settings.address().table())
                .forceNonParallel();
        SingleOutputStreamOperator<Either<C, T>> records =
            plans.broadcast().transform("Query " + settings.address().table(), Types.EITHER(controlType, type),
                                        new QueryReader<>(settings, mapper, controls));
        if (hasReaderPerTablet) records.setParallelism(Math.max(1, countTablets()));
        else if (readers > 0) records.setParallelism(readers);
        return new QueryResults<>(records, type);
    }

    private int countTablets() throws IOException {
        try (FeedClient feed = new FeedClient(settings.address())) {
            return feed.refresh().tablets().size();
        }
    }

    public static final class Builder<T> {
        private final TableAddress address;
        private final TypeInformation<T> type;
        private final RowMapper<T> mapper;
        private int readers;
        private boolean hasReaderPerTablet;
        private boolean hasConsistentOrder;
        private boolean isFaultTolerant;
        private int scannerThreads = 4;
        private int bufferRows = 8192;
        private long rowsPerInterval = Long.MAX_VALUE;

        private Builder(TableAddress address, TypeInformation<T> type, RowMapper<T> mapper) {
            this.address = Objects.requireNonNull(address);
            this.type = Objects.requireNonNull(type);
            this.mapper = Objects.requireNonNull(mapper);
        }

        /** How many readers share the tablets. By default, as many as the job's parallelism. */
        public Builder<T> readers(int count) {
            checkArgument(count > 0, "there must be a reader");
            readers = count;
            hasReaderPerTablet = false;
            return this;
        }

        /** As many readers as the table has tablets when the job is built. */
        public Builder<T> readerPerTablet() {
            hasReaderPerTablet = true;
            return this;
        }

        /** Whether a reader takes tablet after tablet, each in key order. Such scans are fault tolerant too. */
        public Builder<T> consistentOrder(boolean isConsistent) {
            hasConsistentOrder = isConsistent;
            return this;
        }

        /** Whether a scan goes on after its last row, on another replica or after a restore. Else it starts again. */
        public Builder<T> faultTolerant(boolean tolerates) {
            isFaultTolerant = tolerates;
            return this;
        }

        /** How many tablets a reader scans at once, unless the order is consistent. */
        public Builder<T> scannerThreads(int count) {
            checkArgument(count > 0, "there must be a scanner thread");
            scannerThreads = count;
            return this;
        }

        /** The size of the ring buffer between a reader's scanner threads and its task. */
        public Builder<T> bufferRows(int rows) {
            checkArgument(rows > 0, "the buffer must hold a row");
            bufferRows = rows;
            return this;
        }

        /** The most rows that a reader emits between two checkpoints. */
        public Builder<T> rowsPerInterval(long rows) {
            checkArgument(rows > 0, "an interval must hold a row");
            rowsPerInterval = rows;
            return this;
        }

        public QuerySource<T> build() {
            return new QuerySource<>(this);
        }
    }
}
