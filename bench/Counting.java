import java.util.List;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.RowResult;

/** Tables whose rows follow from their keys, so that the keys' count and sum say what a table must hold. */
final class Counting {
    static final List<String> KEY = List.of("id");
    static final Schema SCHEMA =
        new Schema(List.of(new ColumnSchema.ColumnSchemaBuilder("id", Type.INT64).key(true).build(),
                           new ColumnSchema.ColumnSchemaBuilder("number", Type.INT64).build(),
                           new ColumnSchema.ColumnSchemaBuilder("text", Type.STRING).build()));

    private Counting() {
    }

    static Operation filled(Operation operation, long id) {
        operation.getRow().addLong(0, id);
        operation.getRow().addLong(1, Meter.mix(1, id));
        operation.getRow().addString(2, "row " + id);
        return operation;
    }

    static void checkAccepted(OperationResponse response) {
        if (response.hasRowError()) throw new AssertionError(response.getRowError());
    }

    /** The table must hold the keys from 0 to below `count`. */
    static void check(KuduClient client, KuduTable table, long count) throws KuduException {
        long found = 0;
        KuduScanner scanner = client.newScannerBuilder(table).readMode(ReadMode.READ_AT_SNAPSHOT).build();
        long sum = 0;
        while (scanner.hasMoreRows()) {
            for (RowResult row : scanner.nextRows()) {
                long id = row.getLong(0);
                if (row.getLong(1) != Meter.mix(1, id) || !row.getString(2).equals("row " + id))
                    throw new AssertionError("a wrong row: " + row.rowToString());
                found++;
                sum += id;
            }
        }
        if (found != count || sum != count * (count - 1) / 2)
            throw new AssertionError(table.getName() + " does not hold the " + count + " rows written; it has " +
                                     found);
    }
}
