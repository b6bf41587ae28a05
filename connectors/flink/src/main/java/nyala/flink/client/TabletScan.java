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
    private byte[] alreadyRead;
    private long keptAliveNs = System.nanoTime();

    /** {@code after} is empty, or for a scan in key order the key after which it goes on. */
    @SuppressWarnings("deprecation") // Only the raw bound takes a key that is encoded already.
    public TabletScan(KuduScannerBuilder builder, Projection projection, byte[] after) {
        this.projection = projection;
        if (after.length > 0) {
            builder.lowerBoundRaw(after);
            alreadyRead = after;
        }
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
            if (alreadyRead == null || !Arrays.equals(alreadyRead, projection.encodeKey(cells))) rows.add(cells);
            alreadyRead = null; // The lower bound is inclusive, so only the first row can be that one.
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
}
