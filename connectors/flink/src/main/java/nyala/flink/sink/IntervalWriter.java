package nyala.flink.sink;

import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.kudu.client.KuduException;

/** Collects an interval's writes for its checkpoint. */
final class IntervalWriter<T> implements CommittingSinkWriter<T, Interval> {
    private final String name = UUID.randomUUID().toString();
    private final SinkSettings settings;
    private final WriteMapper<T> mapper;
    private final LiveTable table;
    private WriteEncoder encoder = new WriteEncoder();
    private long intervalCount;

    IntervalWriter(SinkSettings settings, WriteMapper<T> mapper) throws IOException {
        this.settings = settings;
        this.mapper = mapper;
        table = new LiveTable(settings);
    }

    @Override
    public void write(T record, Context context) throws IOException {
        Write write = DirectWriter.map(mapper, record);
        if (write == null) return;
        if (encoder.sizeBytes() == 0) table.open();
        // A value that does not fit must fail now: once in a checkpoint, it would fail every restore.
        encoder.add(table.resolve(write));
        if (encoder.sizeBytes() > settings.intervalBytesMax())
            throw new IOException("table '" + settings.address().table() + "': the writes since the last checkpoint "
                                  + "exceed " + settings.intervalBytesMax() + " bytes; take checkpoints more often, "
                                  + "or raise the sink's limit on an interval");
    }

    @Override
    public void flush(boolean isEndOfInput) {
    }

    @Override
    public Collection<Interval> prepareCommit() {
        if (encoder.sizeBytes() == 0) return List.of();
        Interval interval = new Interval(name, ++intervalCount, encoder.toBytes());
        encoder = new WriteEncoder();
        return List.of(interval);
    }

    @Override
    public void close() throws KuduException {
        table.close();
    }
}
