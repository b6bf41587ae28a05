package nyala.flink.sink;

import java.io.IOException;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.metrics.Counter;
import org.apache.kudu.client.KuduException;

/** Writes records as they come, and has all of them stored before a checkpoint passes. */
final class DirectWriter<T> implements SinkWriter<T> {
    private final WriteMapper<T> mapper;
    private final BatchWriter batches;
    private final ProcessingTimeService timers;
    private final long flushIntervalMs;
    private final Counter sent;
    private boolean hasTimer;

    DirectWriter(SinkSettings settings, WriteMapper<T> mapper, WriterInitContext context) throws IOException {
        this.mapper = mapper;
        timers = context.getProcessingTimeService();
        flushIntervalMs = settings.flushInterval().toMillis();
        sent = context.metricGroup().getNumRecordsSendCounter();
        batches = new BatchWriter(settings, context.metricGroup());
    }

    static <T> Write map(WriteMapper<T> mapper, T record) throws IOException {
        try {
            return mapper.map(record);
        } catch (IOException | RuntimeException failure) {
            throw failure;
        } catch (Exception failure) {
            throw new IOException("the WriteMapper failed", failure);
        }
    }

    @Override
    public void write(T record, Context context) throws IOException {
        Write write = map(mapper, record);
        if (write == null) return;
        batches.add(write);
        sent.inc();
        if (hasTimer) return;
        hasTimer = true;
        timers.registerTimer(timers.getCurrentProcessingTime() + flushIntervalMs, time -> {
            hasTimer = false;
            batches.flush();
        });
    }

    @Override
    public void flush(boolean isEndOfInput) throws IOException {
        batches.endInterval();
    }

    @Override
    public void close() throws KuduException {
        batches.close();
    }
}
