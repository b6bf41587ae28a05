package nyala.flink.changes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import nyala.flink.client.FeedClient;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.util.FlinkRuntimeException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each tablet to a reader, also those of ranges that are added later, and keeps the hold behind them all. */
final class TabletEnumerator implements SplitEnumerator<TabletSplit, Discovery> {
    private static final Logger LOG = LoggerFactory.getLogger(TabletEnumerator.class);
    private static final long LOOK_INTERVAL_MS = 1000;

    private final ChangeSettings settings;
    private final SplitEnumeratorContext<TabletSplit> context;
    private final FeedKeeper keeper;
    private final Map<String, Long> needs;
    private final List<TabletSplit> pending;
    private final NavigableMap<Long, Long> listedAtByCheckpoint = new TreeMap<>();
    /** The readers that were told that no more will come. They may have ended, and an event for them would fail. */
    private final Set<Integer> served = new HashSet<>();
    private String tableId;
    private long listedAt;
    /** A restore would start the tablets that its checkpoint does not know here, so the hold must not pass it. */
    private long committedListedAt;
    private long held;
    private boolean hasLooked;
    private boolean isLooking;
    private boolean isMovingHold;
    private int nextReader;

    TabletEnumerator(ChangeSettings settings, SplitEnumeratorContext<TabletSplit> context, Discovery state) {
        this.settings = settings;
        this.context = context;
        keeper = new FeedKeeper(settings, state.tableId());
        tableId = state.tableId();
        listedAt = state.listedAt();
        committedListedAt = listedAt;
        needs = new HashMap<>(state.needs());
        pending = new ArrayList<>(state.pending());
        nextReader = needs.size();
    }

    @Override
    public void start() {
        look();
        if (!settings.isBounded())
            context.callAsync(() -> null, (nothing, never) -> look(), LOOK_INTERVAL_MS, LOOK_INTERVAL_MS);
    }

    @Override
    public void addReader(int subtask) {
        served.remove(subtask);
        assign();
    }

    @Override
    public void handleSplitRequest(int subtask, String host) {
        // Readers do not ask.
    }

    @Override
    public void addSplitsBack(List<TabletSplit> splits, int subtask) {
        pending.addAll(splits);
    }

    @Override
    public void handleSourceEvent(int subtask, SourceEvent event) {
        ((Committed)event).starts().forEach((tablet, start) -> needs.replace(tablet, start));
        moveHold();
    }

    @Override
    public Discovery snapshotState(long checkpoint) {
        listedAtByCheckpoint.put(checkpoint, listedAt);
        return new Discovery(tableId, listedAt, Map.copyOf(needs), List.copyOf(pending));
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) {
        committedListedAt = Math.max(committedListedAt, listedAtByCheckpoint.getOrDefault(checkpoint, 0L));
        listedAtByCheckpoint.headMap(checkpoint, true).clear();
        moveHold();
    }

    @Override
    public void close() throws IOException {
        keeper.close();
    }

    private void look() {
        if (isLooking) return;
        isLooking = true;
        OptionalLong firstHold = firstHold();
        context.callAsync(() -> keeper.look(firstHold), (view, failure) -> {
            isLooking = false;
            if (failure != null)
                throw new FlinkRuntimeException("Cannot read '" + settings.address().changes() + "'", failure);
            discover(view);
        });
    }

    private OptionalLong firstHold() {
        if (!tableId.isEmpty()) return OptionalLong.of(oldestNeed());
        boolean hasTimestamp = settings.start() == ChangeSettings.Start.TIMESTAMP;
        return hasTimestamp ? OptionalLong.of(settings.fromTimestamp()) : OptionalLong.empty();
    }

    private void discover(FeedClient.View view) {
        boolean isFirst = tableId.isEmpty();
        if (isFirst) {
            tableId = view.changes().getTableId();
            boolean hasTimestamp = settings.start() == ChangeSettings.Start.TIMESTAMP;
            listedAt = hasTimestamp ? settings.fromTimestamp() : view.now();
            committedListedAt = listedAt;
        }
        boolean takesSnapshot = isFirst && (settings.start() == ChangeSettings.Start.EARLIEST || settings.isBounded());
        if (isFirst || !settings.isBounded()) addTablets(view.tabletIds(), takesSnapshot);
        listedAt = Math.max(listedAt, view.now());
        hasLooked = true;
        assign();
    }

    private void addTablets(List<String> tablets, boolean takesSnapshot) {
        needs.keySet().retainAll(new HashSet<>(tablets));
        for (String tablet : tablets) {
            if (needs.putIfAbsent(tablet, listedAt) != null) continue;
            pending.add(takesSnapshot ? TabletSplit.snapshot(tableId, tablet, listedAt)
                                      : TabletSplit.changes(tableId, tablet, listedAt));
        }
    }

    /** Waits for all readers, so that the first to come does not get every tablet. A batch job's may run in turn. */
    private void assign() {
        List<Integer> readers = context.registeredReaders().keySet().stream().sorted().toList();
        if (!hasLooked || readers.isEmpty()) return;
        if (settings.isBounded()) assignBounded(readers);
        else if (readers.size() == context.currentParallelism()) assignInTurn(readers);
    }

    private void assignInTurn(List<Integer> readers) {
        for (TabletSplit split : pending) context.assignSplit(split, readers.get(nextReader++ % readers.size()));
        pending.clear();
    }

    /** Each tablet has its own reader, and waits for it. */
    private void assignBounded(List<Integer> readers) {
        List<String> tablets = needs.keySet().stream().sorted().toList();
        for (Iterator<TabletSplit> splits = pending.iterator(); splits.hasNext();) {
            TabletSplit split = splits.next();
            int reader = Collections.binarySearch(tablets, split.tabletId()) % context.currentParallelism();
            if (!readers.contains(reader)) continue;
            context.assignSplit(split, reader);
            splits.remove();
        }
        for (int reader : readers) {
            if (served.add(reader)) context.signalNoMoreSplits(reader);
        }
    }

    private long oldestNeed() {
        return needs.values().stream().reduce(committedListedAt, Math::min);
    }

    private void moveHold() {
        long position = oldestNeed();
        if (settings.consumer() == null || !hasLooked || isMovingHold || position <= held) return;
        isMovingHold = true;
        context.callAsync(() -> keeper.hold(position), (moved, failure) -> {
            isMovingHold = false;
            if (failure != null) {
                LOG.warn("The hold of '{}' stays behind until the next checkpoint", settings.consumer(), failure);
                return;
            }
            held = moved;
            moveHold();
        });
    }
}
