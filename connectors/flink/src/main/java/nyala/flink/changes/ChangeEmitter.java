package nyala.flink.changes;

import nyala.flink.client.Timestamps;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.connector.base.source.reader.RecordEmitter;
import org.apache.flink.util.Collector;

/** Emits a change's records, stamped with its time, and moves the position past it. */
final class ChangeEmitter<T> implements RecordEmitter<Fetched, T, SplitProgress>, Collector<T> {
    private final ChangeMapper<T> mapper;
    private SourceOutput<T> output;
    private long timeMs;

    ChangeEmitter(ChangeMapper<T> mapper) {
        this.mapper = mapper;
    }

    @Override
    public void emitRecord(Fetched fetched, SourceOutput<T> splitOutput, SplitProgress progress) throws Exception {
        if (fetched.change() != null) {
            output = splitOutput;
            timeMs = Timestamps.toMillis(fetched.change().timestamp());
            mapper.map(fetched.change(), this);
        }
        progress.pass(fetched);
    }

    @Override
    public void collect(T record) {
        output.collect(record, timeMs);
    }

    @Override
    public void close() {
    }
}
