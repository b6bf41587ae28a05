package nyala.flink.sink;

import java.io.IOException;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * The exactly-once form. A checkpoint holds its interval's writes, so a job that is restored repeats neither the
 * records nor their order by chance, and the progress table tells which of those intervals were written.
 */
final class CommittingSink<T> extends TableSink<T> implements SupportsCommitter<Interval> {
    private static final long serialVersionUID = 1L;

    CommittingSink(SinkSettings settings, WriteMapper<T> mapper) {
        super(settings, mapper);
    }

    @Override
    public SinkWriter<T> createWriter(WriterInitContext context) throws IOException {
        return new IntervalWriter<>(settings, mapper);
    }

    @Override
    public Committer<Interval> createCommitter(CommitterInitContext context) throws IOException {
        return new IntervalCommitter(settings, context.metricGroup());
    }

    @Override
    public SimpleVersionedSerializer<Interval> getCommittableSerializer() {
        return new Interval.Serializer();
    }
}
