import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.RowError;
import org.apache.kudu.client.RowResult;

/** Usage: OldClient MASTER. A table's whole life, through client 1.5.0. */
final class OldClient {
    private static final int ROWS = 40;

    private OldClient() {
    }

    public static void main(String[] arguments) throws Exception {
        try (KuduClient client = new KuduClient.KuduClientBuilder(arguments[0]).build()) {
            KuduTable table = create(client);
            expect(client.getTablesList().getTablesList(), List.of("old"));
            write(client.newSession(), table);
            client.alterTable("old", new AlterTableOptions().addColumn("n", Type.INT64, 7L));
            while (!client.isAlterTableDone("old")) Thread.sleep(10);
            read(client, client.openTable("old"));
            client.deleteTable("old");
            expect(client.tableExists("old"), false);
        }
    }

    private static KuduTable create(KuduClient client) throws Exception {
        Schema schema = new Schema(List.of(new ColumnSchemaBuilder("id", Type.INT32).key(true).build(),
                                           new ColumnSchemaBuilder("text", Type.STRING).nullable(true).build()));
        PartialRow split = schema.newPartialRow();
        split.addInt("id", ROWS / 2);
        var options = new CreateTableOptions().addHashPartitions(List.of("id"), 3);
        return client.createTable("old", schema, options.setRangePartitionColumns(List.of("id")).addSplitRow(split));
    }

    private static void write(KuduSession session, KuduTable table) throws Exception {
        for (int id = 0; id < ROWS; id++) expect(apply(session, table.newInsert(), id, "first"), null);
        expect(apply(session, table.newInsert(), 0, "again").getErrorStatus().isAlreadyPresent(), true);
        expect(apply(session, table.newUpdate(), ROWS, "absent").getErrorStatus().isNotFound(), true);
        expect(apply(session, table.newUpdate(), 0, "updated"), null);
        expect(apply(session, table.newDelete(), 1, null), null);
        expect(apply(session, table.newUpsert(), 2, "upserted"), null);
        expect(apply(session, table.newInsert(), -1, null), null);
        session.close();
    }

    private static RowError apply(KuduSession session, Operation operation, int id, String text) throws Exception {
        operation.getRow().addInt("id", id);
        if (text != null) operation.getRow().addString("text", text);
        return session.apply(operation).getRowError();
    }

    private static void read(KuduClient client, KuduTable table) throws Exception {
        List<String> low = List.of("-1 NULL 7", "0 updated 7", "2 upserted 7");
        ColumnSchema key = table.getSchema().getColumn("id");
        KuduPredicate isLow = KuduPredicate.newComparisonPredicate(key, KuduPredicate.ComparisonOp.LESS, 3);
        expect(rows(client.newScannerBuilder(table).addPredicate(isLow).build()), low);

        List<String> all = new ArrayList<>(low);
        for (int id = 3; id < ROWS; id++) all.add(id + " first 7");
        Collections.sort(all);
        expect(rows(client.newScannerBuilder(table).setFaultTolerant(true).batchSizeBytes(1).build()), all);

        List<String> found = new ArrayList<>();
        for (KuduScanToken token : client.newScanTokenBuilder(table).build()) {
            found.addAll(rows(KuduScanToken.deserializeIntoScanner(token.serialize(), client)));
        }
        Collections.sort(found);
        expect(found, all);
    }

    private static List<String> rows(KuduScanner scanner) throws Exception {
        List<String> rows = new ArrayList<>();
        while (scanner.hasMoreRows()) {
            for (RowResult row : scanner.nextRows()) {
                rows.add(row.getInt(0) + " " + (row.isNull(1) ? "NULL" : row.getString(1)) + " " + row.getLong(2));
            }
        }
        Collections.sort(rows);
        return rows;
    }

    private static void expect(Object got, Object wanted) {
        if (!java.util.Objects.equals(got, wanted)) throw new AssertionError("got " + got + "; wanted " + wanted);
    }
}
