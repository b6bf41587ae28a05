import java.util.List;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** A thread that writes wide rows into a range of keys of its own, a batch at a time, and repeats one that fails. */
final class LaneWriter {
    private static final int BATCH_ROWS = 128;
    private static final long RETRY_PAUSE_MS = 10;

    private final KuduClient client;
    private final KuduTable table;
    private final int lane;
    private Thread thread;
    private volatile boolean isStopping;
    private volatile long storedRows;
    private volatile String refusal;
    private volatile Exception failure;

    LaneWriter(KuduClient client, KuduTable table, int lane) {
        this.client = client;
        this.table = table;
        this.lane = lane;
    }

    static long firstId(int lane) {
        return (long)lane << 40;
    }

    long storedRows() {
        return storedRows;
    }

    boolean wasRefused() {
        return refusal != null;
    }

    void checkNeverRefused() {
        if (wasRefused()) throw new AssertionError(refusal);
    }

    void start() {
        isStopping = false;
        thread = new Thread(this::run);
        thread.setDaemon(true);
        thread.start();
    }

    /** Waits for the answers to their last batches. */
    static void stop(List<LaneWriter> writers) throws Exception {
        for (LaneWriter writer : writers) writer.isStopping = true;
        for (LaneWriter writer : writers) {
            writer.thread.join();
            if (writer.failure != null) throw writer.failure;
        }
    }

    private void run() {
        KuduSession session = client.newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setTimeoutMillis(WideRows.TIMEOUT_MS);
        try {
            while (!isStopping) writeBatch(session);
        } catch (KuduException | InterruptedException error) {
            failure = error;
        }
    }

    private void writeBatch(KuduSession session) throws KuduException, InterruptedException {
        for (int row = 0; row < BATCH_ROWS; row++)
            session.apply(WideRows.insert(table, firstId(lane) + storedRows + row));
        var refused = session.flush().stream().filter(OperationResponse::hasRowError).findAny();
        if (refused.isEmpty()) {
            storedRows += BATCH_ROWS;
            return;
        }
        if (refusal == null) refusal = refused.get().getRowError().getErrorStatus().toString();
        Thread.sleep(RETRY_PAUSE_MS);
    }

    /** All that were acknowledged are there, and at most the batch that was refused besides. */
    void checkRows() throws KuduException {
        long end = firstId(lane) + storedRows;
        long found = count(firstId(lane), end);
        long others = count(end, firstId(lane + 1));
        if (found != storedRows || (others != 0 && !(wasRefused() && others == BATCH_ROWS)))
            throw new AssertionError(storedRows + " rows were stored, but there are " + found + " and " + others +
                                     " more");
    }

    private long count(long from, long to) throws KuduException {
        var id = table.getSchema().getColumnByIndex(0);
        KuduScanner scanner =
            client.newScannerBuilder(table)
                .readMode(ReadMode.READ_AT_SNAPSHOT)
                .setProjectedColumnNames(List.of())
                .addPredicate(KuduPredicate.newComparisonPredicate(id, ComparisonOp.GREATER_EQUAL, from))
                .addPredicate(KuduPredicate.newComparisonPredicate(id, ComparisonOp.LESS, to))
                .build();
        long count = 0;
        while (scanner.hasMoreRows()) count += scanner.nextRows().getNumRows();
        return count;
    }
}
