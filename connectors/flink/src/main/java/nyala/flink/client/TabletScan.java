package nyala.flink.client;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.RowResultIterator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads one tablet, a batch at a time. */
public final class TabletScan implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TabletScan.class);
    private static final int BATCH_BYTES = 256 << 10;

    private final KuduScanner scanner;
    private final Projection projection;
    private final byte[] startKey;
    private boolean mayRepeatStart;
    private long rowsToSkip;
    /** The last row whose key is intact, if any, and how many have come since. */
    private Object[] anchor;
    private long rowsAfterAnchor;
    private long keptAliveNs = System.nanoTime();

    /** {@code after} is empty, or for a scan in key order the {@link Cursor}'s place after which it goes on. */
    @SuppressWarnings("deprecation") // Only the raw bound takes a key that is encoded already.
    public TabletScan(KuduScannerBuilder builder, Projection projection, byte[] after) {
        this.projection = projection;
        startKey = Cursor.keyOf(after);
        rowsToSkip = Cursor.furtherRowsOf(after);
        mayRepeatStart = startKey.length > 0;
        if (mayRepeatStart) builder.lowerBoundRaw(startKey);
        scanner = builder.setProjectedColumnNames(projection.fetched()).batchSizeBytes(BATCH_BYTES).build();
        scanner.setReuseRowResult(true);
    }

    public boolean hasMore() {
        return scanner.hasMoreRows();
    }

    /** The projection's cells for each row. There may be none, also before the end. */
    public List<Object[]> next() throws KuduException {
        List<Object[]> rows = new ArrayList<>();
        RowResultIterator batch = scanner.nextRows();
        while (batch != null && batch.hasNext()) {
            Object[] cells = projection.read(batch.next());
            boolean isRepeat = mayRepeatStart && Arrays.equals(startKey, projection.encodeKey(cells));
            mayRepeatStart = false; // The lower bound is inclusive, so only the first row can be that one.
            if (!isRepeat) take(cells, rows);
        }
        return rows;
    }

    /** Stops the server from forgetting the scan while its rows wait. Does nothing if that was done within the time. */
    public void keepAliveEvery(long intervalMs) throws KuduException {
        if (!hasMore() || System.nanoTime() - keptAliveNs < TimeUnit.MILLISECONDS.toNanos(intervalMs)) return;
        keptAliveNs = System.nanoTime();
        scanner.keepAlive();
    }

    @Override
    public void close() {
        try {
            scanner.close();
        } catch (KuduException unreachable) {
            LOG.debug("A scanner is left to expire on its server", unreachable);
        }
    }

    private void take(Object[] cells, List<Object[]> rows) {
        if (projection.isKeyIntact(cells)) {
            anchor = cells;
            rowsAfterAnchor = 0;
            rowsToSkip = 0;
            rows.add(cells);
        } else if (++rowsAfterAnchor > rowsToSkip) {
            Object[] placed = Arrays.copyOf(cells, cells.length + 1);
            placed[cells.length] =
                Cursor.encode(anchor == null ? startKey : projection.encodeKey(anchor), rowsAfterAnchor);
            rows.add(placed);
        }
    }
}
