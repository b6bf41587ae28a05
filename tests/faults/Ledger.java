import java.io.IOException;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.Insert;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/**
 * One stock client that inserts numbered rows without a break. No insert may fail, whatever befalls the servers: not
 * even as a duplicate, which is what a retry would be if its first answer were forgotten.
 */
final class Ledger implements AutoCloseable {
    static final String TABLE = "ledger";
    static final int TABLETS = 3;
    private static final int BATCH_ROWS = 100;
    private static final long PAUSE_MS = 10;

    private final Cluster cluster;
    private final KuduClient client;
    private final FutureTask<Void> writer = new FutureTask<>(this::write);
    private volatile int acknowledged;
    private volatile boolean isStopping;

    static String definition(int replicas) {
        return "CREATE TABLE " + TABLE + " (id INT PRIMARY KEY, note STRING) PARTITION BY HASH PARTITIONS " + TABLETS +
            " TBLPROPERTIES ('kudu.num_tablet_replicas' = '" + replicas + "')";
    }

    /** The SQL for the first rows, as the client would write them. */
    static String filling(int rows) {
        return "INSERT INTO " + TABLE + " SELECT i, 'row ' || i FROM range(" + rows + ") AS numbers(i)";
    }

    Ledger(Cluster cluster, int existingRows) {
        this.cluster = cluster;
        client = cluster.connect();
        acknowledged = existingRows;
        Thread thread = new Thread(writer);
        thread.setDaemon(true);
        thread.start();
    }

    private Void write() throws KuduException, InterruptedException {
        KuduTable table = client.openTable(TABLE);
        KuduSession session = client.newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        for (; !isStopping; Thread.sleep(PAUSE_MS)) {
            for (int id = acknowledged; id < acknowledged + BATCH_ROWS; id++) {
                Insert insert = table.newInsert();
                insert.getRow().addInt(0, id);
                insert.getRow().addString(1, "row " + id);
                session.apply(insert);
            }
            List<OperationResponse> responses = session.flush();
            for (OperationResponse response : responses) {
                if (response.hasRowError()) throw new AssertionError(response.getRowError());
            }
            if (responses.size() != BATCH_ROWS) throw new AssertionError(responses.size() + " rows were answered");
            acknowledged += BATCH_ROWS;
        }
        return null;
    }

    /** Until several batches that have yet to begin are acknowledged. */
    void awaitProgress() throws IOException, InterruptedException, ExecutionException {
        int wanted = acknowledged + 5 * BATCH_ROWS;
        cluster.await(() -> acknowledged >= wanted || writer.isDone() ? null : "no insert is acknowledged");
        if (writer.isDone()) writer.get();
    }

    /** Stops writing, has a new client find exactly the acknowledged rows, and returns their number. */
    int check() throws IOException, InterruptedException, ExecutionException {
        isStopping = true;
        writer.get();
        BitSet found = new BitSet();
        try (KuduClient reader = cluster.connect()) {
            reader.updateLastPropagatedTimestamp(client.getLastPropagatedTimestamp());
            KuduScanner scanner =
                reader.newScannerBuilder(reader.openTable(TABLE)).readMode(ReadMode.READ_AT_SNAPSHOT).build();
            for (RowResult row : scanner) {
                int id = row.getInt(0);
                if (id >= acknowledged || found.get(id) || !row.getString(1).equals("row " + id))
                    throw new AssertionError("a row is wrong or repeated: " + row.rowToString());
                found.set(id);
            }
        }
        if (found.cardinality() == acknowledged) return acknowledged;
        throw new AssertionError(acknowledged - found.cardinality() + " acknowledged rows are missing, the first " +
                                 found.nextClearBit(0));
    }

    @Override
    public void close() throws KuduException {
        isStopping = true;
        if (writer.isDone()) client.close(); // Else it would wait for servers that have failed.
    }
}
