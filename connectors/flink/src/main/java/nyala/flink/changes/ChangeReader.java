package nyala.flink.changes;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.connector.base.source.reader.SingleThreadMultiplexSourceReaderBase;

/** The task thread's half of a reader. It does no I/O: a {@link ChangeFetcher} reads, on a thread of its own. */
@SuppressWarnings("try") // Flink's own close() may throw InterruptedException.
final class ChangeReader<T> extends SingleThreadMultiplexSourceReaderBase<Fetched, T, TabletSplit, SplitProgress> {
    private final NavigableMap<Long, Committed> byCheckpoint = new TreeMap<>();

    ChangeReader(ChangeSettings settings, ChangeMapper<T> mapper, SourceReaderContext context) {
        super(() -> new ChangeFetcher(settings), new ChangeEmitter<>(mapper), context.getConfiguration(), context);
    }

    @Override
    public List<TabletSplit> snapshotState(long checkpoint) {
        List<TabletSplit> splits = super.snapshotState(checkpoint);
        Map<String, Long> starts = new HashMap<>();
        for (TabletSplit split : splits) starts.put(split.tabletId(), split.start());
        byCheckpoint.put(checkpoint, new Committed(starts));
        return splits;
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) {
        Committed committed = byCheckpoint.get(checkpoint);
        byCheckpoint.headMap(checkpoint, true).clear();
        if (committed != null) context.sendSourceEventToCoordinator(committed);
    }

    @Override
    public void notifyCheckpointAborted(long checkpoint) {
        byCheckpoint.remove(checkpoint);
    }

    @Override
    protected void onSplitFinished(Map<String, SplitProgress> finished) {
        // The enumerator sees for itself that a range was dropped.
    }

    @Override
    protected SplitProgress initializedState(TabletSplit split) {
        return new SplitProgress(split);
    }

    @Override
    protected TabletSplit toSplitType(String tabletId, SplitProgress progress) {
        return progress.toSplit();
    }
}
