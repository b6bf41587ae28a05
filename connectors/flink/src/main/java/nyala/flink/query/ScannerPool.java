package nyala.flink.query;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import nyala.flink.client.Alters;
import nyala.flink.client.Cursor;
import nyala.flink.client.Projection;
import nyala.flink.client.TabletScan;
import nyala.flink.row.MappingException;
import nyala.flink.row.RowMapper;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;

/** A reader's threads. They run its queries one after another, and fill the ring buffer. */
final class ScannerPool<T> {
    private static final long KEEP_ALIVE_MS = 1000;

    private final QuerySettings settings;
    private final RowMapper<T> mapper;
    private final Runnable onScanned;
    private final Consumer<Throwable> onFailure;
    private final BlockingQueue<Scanned<T>> buffer;
    private final ExecutorService queries;
    private final ExecutorService scanners;
    private final KuduClient client;

    /** Both callbacks come on this pool's threads. */
    ScannerPool(QuerySettings settings, RowMapper<T> mapper, Runnable onScanned, Consumer<Throwable> onFailure) {
        this.settings = settings;
        this.mapper = mapper;
        this.onScanned = onScanned;
        this.onFailure = onFailure;
        buffer = new ArrayBlockingQueue<>(settings.bufferRows());
        queries = Executors.newSingleThreadExecutor(new ExecutorThreadFactory("nyala-query"));
        scanners = Executors.newFixedThreadPool(settings.hasConsistentOrder() ? 1 : settings.scannerThreads(),
                                                new ExecutorThreadFactory("nyala-query-scanner"));
        client = settings.address().connect();
    }

    /** Returns at once. */
    void submit(QueryTask task) {
        Map<QueryTask.Tablet, byte[]> starts = new LinkedHashMap<>();
        for (QueryTask.Tablet tablet : task.tablets)
            starts.put(tablet, settings.isInKeyOrder() ? tablet.cursor().place() : new byte[0]);
        queries.submit(() -> failing(() -> run(QueryParser.parse(task.query), starts)));
    }

    /** Null if the buffer is empty. */
    Scanned<T> poll() {
        return buffer.poll();
    }

    int bufferedCount() {
        return buffer.size();
    }

    void close() throws KuduException {
        stop();
        client.close();
    }

    private void stop() {
        queries.shutdownNow();
        scanners.shutdownNow();
    }

    /** After a failure nothing more is handed over, so no query seems to have ended. */
    private void failing(ThrowingRunnable<Exception> work) {
        try {
            work.run();
        } catch (Throwable failure) {
            if (!queries.isShutdown()) onFailure.accept(failure);
            stop();
        }
    }

    private void run(Query query, Map<QueryTask.Tablet, byte[]> starts) throws Exception {
        hand(new Scanned.Start<>(query.message()), null);
        AtomicReference<String> error = new AtomicReference<>();
        List<Callable<Object>> scans = new ArrayList<>();
        starts.forEach((tablet, after) -> {
            ThrowingRunnable<Exception> scan = () -> {
                if (error.get() == null) error.compareAndSet(null, scanOrExplain(query, tablet, after));
            };
            scans.add(Executors.callable(() -> failing(scan)));
        });
        scanners.invokeAll(scans);
        if (!queries.isShutdown()) hand(new Scanned.End<>(query.message(), error.get()), null);
    }

    /** Null, or why the query is bad: the table has changed under it, its time is out of reach, or a field misfits. */
    private String scanOrExplain(Query query, QueryTask.Tablet tablet, byte[] after) throws Exception {
        try {
            scan(query, tablet, after);
            return null;
        } catch (MappingException misfit) {
            return misfit.getMessage();
        } catch (KuduException refusal) {
            if (refusal.getStatus().isInvalidArgument()) return refusal.getMessage();
            throw refusal;
        }
    }

    /** After an alter it goes on with the new columns, unless that would repeat rows. */
    private void scan(Query query, QueryTask.Tablet tablet, byte[] after) throws Exception {
        Cursor handed = new Cursor(after);
        boolean hasRows = false;
        for (;;) {
            KuduTable table = client.openTable(settings.address().table());
            Projection projection = query.toProjection(table.getSchema(), settings.isInKeyOrder());
            try (TabletScan scan = new TabletScan(builderOf(query, tablet.token()), projection, handed.place())) {
                while (scan.hasMore()) {
                    for (Object[] cells : scan.next()) {
                        hand(new Scanned.Found<>(mapper.map(projection.toRow(cells)), tablet, projection, cells), scan);
                        handed.moveTo(projection, cells);
                        hasRows = true;
                    }
                }
                break;
            } catch (KuduException failure) {
                if (hasRows && !settings.isInKeyOrder() || !Alters.haveOvertaken(client, table, failure)) throw failure;
            }
        }
        hand(new Scanned.TabletEnd<>(tablet), null);
    }

    private KuduScannerBuilder builderOf(Query query, byte[] token) throws IOException {
        KuduScannerBuilder builder;
        try {
            builder = KuduScanToken.deserializeIntoScannerBuilder(token, client);
        } catch (IllegalArgumentException outdated) {
            throw new MappingException("the table has changed since the query came: " + outdated.getMessage());
        }
        if (query.snapshotMicros() != null)
            builder.readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampMicros(query.snapshotMicros());
        return builder.setFaultTolerant(settings.isInKeyOrder());
    }

    /** Waits for room. Meanwhile it keeps {@code scan} alive, unless that is null or can go on without its server. */
    private void hand(Scanned<T> scanned, TabletScan scan) throws InterruptedException, KuduException {
        for (long waitMs = 0; !buffer.offer(scanned, waitMs, TimeUnit.MILLISECONDS); waitMs = KEEP_ALIVE_MS) {
            if (scan != null && !settings.isInKeyOrder()) scan.keepAliveEvery(KEEP_ALIVE_MS);
        }
        onScanned.run();
    }
}
