package nyala.flink.sink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import nyala.flink.client.Alters;
import org.apache.flink.metrics.MetricGroup;
import org.apache.kudu.client.ExternalConsistencyMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.RowError;
import org.apache.kudu.client.SessionConfiguration.FlushMode;
import org.apache.kudu.client.Status;

/** Sends writes in batches. One batch is in flight at a time, which keeps each key's writes in order. */
final class BatchWriter implements AutoCloseable {
    private static final long BATCH_BYTES_MAX = 8 << 20;

    private final SinkSettings settings;
    private final KuduClient client;
    private final LiveTable table;
    private final SinkMetrics metrics;
    private final KuduSession batchSession;
    /** The client sends a consistency mode only with operations that go one by one. */
    private final KuduSession commitWaitSession;
    private final List<Write> batch = new ArrayList<>();
    private long batchBytes;
    private boolean failsOnConflict;

    BatchWriter(SinkSettings settings, MetricGroup group) throws IOException {
        this.settings = settings;
        failsOnConflict = settings.failsOnConflict();
        table = new LiveTable(settings);
        client = table.client();
        metrics = new SinkMetrics(group, client.getStatistics());
        batchSession = client.newSession();
        batchSession.setFlushMode(FlushMode.MANUAL_FLUSH);
        batchSession.setMutationBufferSpace(settings.batchRows(), -1);
        commitWaitSession = client.newSession();
        commitWaitSession.setExternalConsistencyMode(ExternalConsistencyMode.COMMIT_WAIT);
    }

    void add(Write write) throws IOException {
        boolean goesAlone = write.consistency() == Write.Consistency.COMMIT_WAIT;
        if (goesAlone) flush();
        if (write.propagatedTimestamp() > 0) client.updateLastPropagatedTimestamp(write.propagatedTimestamp());
        batch.add(write);
        batchBytes += write.sizeBytes();
        if (goesAlone || batch.size() >= settings.batchRows() || batchBytes >= BATCH_BYTES_MAX) flush();
    }

    /** Returns once all that was added is durable. */
    void flush() throws IOException {
        if (batch.isEmpty()) return;
        List<Write> refused = send(batch, true);
        if (!refused.isEmpty()) {
            Alters.await(client, settings.address().table());
            table.open();
            send(refused, false);
        }
        batch.clear();
        batchBytes = 0;
        metrics.update();
    }

    /** Flushes, and ends the interval that the metrics describe. */
    void endInterval() throws IOException {
        flush();
        metrics.endInterval();
    }

    /** While writes may be repeats, their conflicts are expected. */
    void expectConflicts(boolean isExpected) throws IOException {
        flush();
        failsOnConflict = settings.failsOnConflict() && !isExpected;
    }

    Map<String, Object> keyOf(Write write) {
        return table.bindingOf(write).keyOf(write);
    }

    /** Drops what was not flushed. */
    @Override
    public void close() throws KuduException {
        table.close();
    }

    /** Returns the writes that may succeed under the table's newest columns and ranges. */
    private List<Write> send(List<Write> writes, boolean mayRetry) throws IOException {
        List<OperationResponse> responses = apply(writes);
        Retries refused = new Retries(this::keyOf);
        for (int i = 0; i < responses.size(); i++) {
            RowError error = responses.get(i).getRowError();
            if (error != null && mayRetry && mayBeOutdated(error)) {
                refused.add(writes.get(i));
                continue;
            }
            refused.checkNoneIsOvertakenBy(writes.get(i));
            if (error == null) metrics.count(writes.get(i).kind());
            else if (failsOnConflict || !isConflict(error)) throw failure(writes.get(i), error);
        }
        return refused.writes();
    }

    private List<OperationResponse> apply(List<Write> writes) throws KuduException {
        List<Operation> operations = table.toOperations(writes);
        if (writes.get(0).consistency() == Write.Consistency.COMMIT_WAIT)
            return List.of(commitWaitSession.apply(operations.get(0)));
        for (Operation operation : operations) batchSession.apply(operation);
        return batchSession.flush();
    }

    /** An error names a server only if that judged the row itself. The others here wrote nothing. */
    private static boolean mayBeOutdated(RowError error) {
        Status status = error.getErrorStatus();
        return error.getTsUUID() == null && (status.isNotFound() || status.isInvalidArgument());
    }

    private static boolean isConflict(RowError error) {
        Status status = error.getErrorStatus();
        return error.getTsUUID() != null && (status.isNotFound() || status.isAlreadyPresent());
    }

    private IOException failure(Write write, RowError error) {
        return new IOException("table '" + settings.address().table() + "': the " + write.kind() + " of " +
                               keyOf(write) + " failed: " + error.getErrorStatus());
    }
}
