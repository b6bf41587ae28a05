package nyala.flink.sink;

import java.io.IOException;
import java.util.Collection;
import nyala.flink.lookup.TableLookup;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.metrics.MetricGroup;
import org.apache.kudu.client.KuduException;

/**
 * Writes the intervals of completed checkpoints, one after another. Each is noted as in doubt before its first write
 * and as complete after its last, so a failure leaves at most one interval of a writer in doubt.
 */
final class IntervalCommitter implements Committer<Interval> {
    private final SinkSettings settings;
    private final BatchWriter batches;
    private final ProgressTable progress;

    IntervalCommitter(SinkSettings settings, MetricGroup metrics) throws IOException {
        this.settings = settings;
        batches = new BatchWriter(settings.withoutOverrides(), metrics);
        try {
            progress = new ProgressTable(settings);
        } catch (KuduException failure) {
            batches.close();
            throw failure;
        }
    }

    @Override
    public void commit(Collection<CommitRequest<Interval>> requests) throws IOException {
        for (CommitRequest<Interval> request : requests) {
            Interval interval = request.getCommittable();
            ProgressTable.State state = progress.stateOf(interval);
            if (state == ProgressTable.State.COMPLETE) {
                request.signalAlreadyCommitted();
                continue;
            }
            progress.set(interval, ProgressTable.State.IN_DOUBT);
            boolean isInDoubt = state == ProgressTable.State.IN_DOUBT;
            batches.expectConflicts(isInDoubt);
            if (isInDoubt && settings.reconciler() != null) reconcile(interval);
            else write(interval);
            batches.endInterval();
            progress.set(interval, ProgressTable.State.COMPLETE);
        }
    }

    @Override
    public void close() throws KuduException {
        try {
            batches.close();
        } finally {
            progress.close();
        }
    }

    private void write(Interval interval) throws IOException {
        for (WriteDecoder writes = new WriteDecoder(interval.writes()); writes.hasNext();) batches.add(writes.next());
    }

    private void reconcile(Interval interval) throws IOException {
        try (TableLookup lookup = new TableLookup(settings.address())) {
            for (WriteDecoder writes = new WriteDecoder(interval.writes()); writes.hasNext();) {
                Write write = writes.next();
                if (shouldWrite(write, lookup)) batches.add(write);
            }
        }
    }

    private boolean shouldWrite(Write write, TableLookup lookup) throws IOException {
        try {
            return settings.reconciler().shouldWrite(write, () -> {
                batches.flush();
                return lookup.findExactly(batches.keyOf(write)).stream().findFirst();
            });
        } catch (Exception failure) {
            throw new IOException("the Reconciler of table '" + settings.address().table() + "' failed", failure);
        }
    }
}
