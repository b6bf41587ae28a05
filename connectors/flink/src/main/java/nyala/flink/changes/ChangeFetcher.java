package nyala.flink.changes;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import nyala.flink.client.FeedClient;
import nyala.flink.row.MappingException;
import org.apache.flink.connector.base.source.reader.RecordsBySplits;
import org.apache.flink.connector.base.source.reader.RecordsWithSplitIds;
import org.apache.flink.connector.base.source.reader.splitreader.SplitReader;
import org.apache.flink.connector.base.source.reader.splitreader.SplitsChange;
import org.apache.kudu.client.KuduException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reading thread's half of a reader. In each round it reads one snapshot or window of each of its tablets. */
final class ChangeFetcher implements SplitReader<Fetched, TabletSplit> {
    private static final Logger LOG = LoggerFactory.getLogger(ChangeFetcher.class);
    private static final int ATTEMPTS_MAX = 3;

    private final ChangeSettings settings;
    private final FeedClient feed;
    private final Semaphore wakeUps = new Semaphore(0);
    /** The first of those that are due is being read. The others wait for the next round. */
    private final Deque<TabletSplit> due = new ArrayDeque<>();
    private final List<TabletSplit> waiting = new ArrayList<>();
    private FeedRound round;
    private WindowScan scan;
    private long nextRoundNs = System.nanoTime();
    private int failures;

    ChangeFetcher(ChangeSettings settings) {
        this.settings = settings;
        feed = new FeedClient(settings.address());
    }

    @Override
    public void handleSplitsChanges(SplitsChange<TabletSplit> change) {
        waiting.addAll(change.splits()); // This round may be older than their tablets.
    }

    @Override
    public RecordsWithSplitIds<Fetched> fetch() throws IOException {
        RecordsBySplits.Builder<Fetched> out = new RecordsBySplits.Builder<>();
        if (due.isEmpty() && !startRound()) return out.build();
        try {
            read(out);
            failures = 0;
        } catch (IOException failure) {
            recover(failure, out);
        } catch (MappingException misfit) {
            throw misfit.at("table '" + settings.address().table() + "'");
        }
        return out.build();
    }

    @Override
    public void wakeUp() {
        wakeUps.release();
    }

    @Override
    public void close() throws KuduException {
        closeScan();
        feed.close();
    }

    /** False if it was woken before the time. */
    private boolean startRound() throws InterruptedIOException {
        try {
            if (wakeUps.tryAcquire(nextRoundNs - System.nanoTime(), TimeUnit.NANOSECONDS)) return false;
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException();
        }
        nextRoundNs = System.nanoTime() + settings.pollInterval().toNanos();
        round = null;
        due.addAll(waiting);
        waiting.clear();
        return !due.isEmpty();
    }

    private void read(RecordsBySplits.Builder<Fetched> out) throws IOException {
        if (round == null) round = new FeedRound(settings, feed);
        if (scan == null && !openScan(out)) return;
        String tabletId = due.getFirst().tabletId();
        out.addAll(tabletId, scan.next());
        if (scan.hasMore()) return;
        closeScan();
        TabletSplit next = due.removeFirst().next();
        out.add(tabletId, Fetched.position(next));
        if (settings.isBounded()) out.addFinishedSplit(tabletId);
        else waiting.add(next);
    }

    /** False if the first tablet has nothing to read in this round, and so has left it. */
    private boolean openScan(RecordsBySplits.Builder<Fetched> out) throws IOException {
        TabletSplit split = due.removeFirst();
        if (!round.has(split) || settings.isBounded() && !split.isSnapshot()) {
            out.addFinishedSplit(split.tabletId());
            return false;
        }
        if (!split.isSnapshot() && split.end() == split.start()) {
            if (round.now() <= split.start()) {
                waiting.add(split);
                return false;
            }
            split = split.until(round.now());
        }
        due.addFirst(split);
        scan = round.open(split);
        return true;
    }

    /** A scan also fails when a column or a range is dropped under it, so it goes on after a new look at the table. */
    private void recover(IOException failure, RecordsBySplits.Builder<Fetched> out) throws IOException {
        TabletSplit split = due.removeFirst();
        if (scan != null) split = scan.position();
        closeScan();
        if (failure instanceof KuduException refusal && HistoryExpiredException.isExpiry(refusal)) {
            HistoryExpiredException expired =
                new HistoryExpiredException(settings.address().table(), split.start(), refusal);
            if (!settings.resnapshotsOnExpiry()) throw expired;
            LOG.warn("Reading tablet {} anew: {}", split.tabletId(), refusal.getMessage());
            round = new FeedRound(settings, feed);
            split = TabletSplit.snapshot(split.tableId(), split.tabletId(), round.now());
            out.add(split.tabletId(), Fetched.position(split));
        } else if (failure instanceof KuduException refusal && round != null && round.isOvertakenByAlter(refusal)) {
            round = null;
        } else {
            boolean hasTimedOut = failure instanceof KuduException refusal && refusal.getStatus().isTimedOut();
            if (hasTimedOut || ++failures == ATTEMPTS_MAX)
                throw new IOException("Cannot read table '" + settings.address().table() + "'", failure);
            LOG.info("Trying tablet {} again", split.tabletId(), failure);
            round = null;
        }
        due.addFirst(split);
    }

    private void closeScan() {
        if (scan != null) scan.close();
        scan = null;
    }
}
