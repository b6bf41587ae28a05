import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.AsyncKuduSession;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.SessionConfiguration.FlushMode;
import org.apache.kudu.client.Status;

/** Tables of one tablet whose rows are a key and 700 random bytes. */
final class WideRows {
    static final int ROW_BYTES = 700;
    static final int TIMEOUT_MS = 5000;
    /** The client can lose a retry that falls due just as its time ends, and then never answers. */
    static final int LOST_MS = 3 * TIMEOUT_MS;
    static final Schema SCHEMA =
        new Schema(List.of(new ColumnSchema.ColumnSchemaBuilder("id", Type.INT64).key(true).build(),
                           new ColumnSchema.ColumnSchemaBuilder("payload", Type.BINARY).build()));
    private static final byte[] NOISE = new byte[16 << 20];

    static {
        new Random(1).nextBytes(NOISE);
    }

    private WideRows() {
    }

    static KuduTable create(KuduClient client, String name, int replicas) throws KuduException {
        var options = new CreateTableOptions().setRangePartitionColumns(List.of("id")).setNumReplicas(replicas);
        return client.createTable(name, SCHEMA, options);
    }

    static Operation insert(KuduTable table, long id) {
        Operation insert = table.newInsert();
        insert.getRow().addLong(0, id);
        int start = ThreadLocalRandom.current().nextInt(NOISE.length - ROW_BYTES);
        insert.getRow().addBinary(1, ByteBuffer.wrap(NOISE, start, ROW_BYTES));
        return insert;
    }

    /** Closing the session sends the batch. */
    static AsyncKuduSession batch(KuduTable table, long firstId, int rows) throws KuduException {
        AsyncKuduSession session = table.getAsyncClient().newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setTimeoutMillis(TIMEOUT_MS);
        for (int row = 0; row < rows; row++) session.apply(insert(table, firstId + row));
        return session;
    }

    /** False if the batch ran out of time. Any other failure ends the benchmark. */
    static boolean wasStored(List<OperationResponse> responses) {
        for (OperationResponse response : responses) {
            if (!response.hasRowError()) continue;
            Status status = response.getRowError().getErrorStatus();
            if (status.isTimedOut() || status.toString().contains("cannot complete before timeout")) return false;
            throw new AssertionError(status);
        }
        return true;
    }

    /** Rows that timed out may or may not be there. */
    static void checkCount(KuduClient client, KuduTable table, long stored, long timedOut) throws KuduException {
        KuduScanner scanner = client.newScannerBuilder(table)
                                  .readMode(ReadMode.READ_AT_SNAPSHOT)
                                  .setProjectedColumnNames(List.of())
                                  .build();
        long count = 0;
        while (scanner.hasMoreRows()) count += scanner.nextRows().getNumRows();
        if (count < stored || count > stored + timedOut)
            throw new AssertionError(stored + " rows were stored and " + timedOut + " timed out, but there are " +
                                     count);
    }
}
