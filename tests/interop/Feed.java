import static org.apache.kudu.client.KuduPredicate.ComparisonOp.GREATER_EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.RowResult;

/** A table's change feed as it was when it was opened, through nothing but the stock client. */
final class Feed {
    private static final List<String> SIGNS = List.of("+", "<", ">", "-");

    final KuduTable table;
    final long now;
    private final KuduClient client;
    private final ColumnSchema time;
    private final ColumnSchema operation;

    Feed(KuduClient client, String tableName) throws KuduException {
        this.client = client;
        table = client.openTable(tableName + "$changes");
        now = Long.parseLong(table.getExtraConfig().get("nyala.feed.now"));
        int keyCount = table.getSchema().getPrimaryKeyColumnCount();
        time = table.getSchema().getColumnByIndex(keyCount - 2);
        operation = table.getSchema().getColumnByIndex(keyCount - 1);
    }

    String ranges() {
        return table.getExtraConfig().get("nyala.feed.ranges");
    }

    List<String> columnNames() {
        return table.getSchema().getColumns().stream().map(ColumnSchema::getName).toList();
    }

    void setHold(String consumer, String value) throws KuduException {
        var options = new AlterTableOptions().alterExtraConfigs(Map.of("nyala.consumer." + consumer, value));
        client.alterTable(table.getName(), options);
    }

    KuduPredicate from(long position) {
        return KuduPredicate.newComparisonPredicate(time, GREATER_EQUAL, position);
    }

    KuduPredicate before(long position) {
        return KuduPredicate.newComparisonPredicate(time, LESS, position);
    }

    KuduScannerBuilder scanner() {
        return client.newScannerBuilder(table);
    }

    KuduScannerBuilder window(long start, long end) {
        return scanner().addPredicate(from(start)).addPredicate(before(end));
    }

    KuduScannerBuilder ordered(long start) {
        return window(start, now).setFaultTolerant(true).snapshotTimestampRaw(now);
    }

    /** In each tablet's key order. Every read mode must find the same changes. */
    List<String> since(long start) throws KuduException {
        List<String> changes = rest(ordered(start).build());
        for (ReadMode mode : ReadMode.values())
            Table.expect(Calls.sorted(rest(window(start, now).readMode(mode).build())), Calls.sorted(changes));
        return changes;
    }

    List<String> rest(KuduScanner scanner) throws KuduException {
        List<String> changes = new ArrayList<>();
        while (scanner.hasMoreRows()) changes.addAll(batch(scanner));
        return changes;
    }

    /** Each change as + (insert), &lt; (before), &gt; (after) or - (delete), and then the table's own cells. */
    List<String> batch(KuduScanner scanner) throws KuduException {
        List<String> changes = new ArrayList<>();
        for (RowResult row : scanner.nextRows()) {
            List<String> cells = new ArrayList<>();
            for (int i = 0; i < row.getColumnProjection().getColumnCount(); i++) {
                String name = row.getColumnProjection().getColumnByIndex(i).getName();
                if (!name.equals(time.getName()) && !name.equals(operation.getName())) cells.add(Values.cell(row, i));
            }
            changes.add(SIGNS.get(row.getByte(operation.getName())) + "(" + String.join(",", cells) + ")");
        }
        return changes;
    }

    /** Returns the message. */
    static String expectRefusal(String reason, Interop.Check call) throws Exception {
        try {
            call.run();
        } catch (KuduException refusal) {
            if (refusal.getMessage().contains(reason) && !refusal.getStatus().isTimedOut()) return refusal.getMessage();
            throw refusal;
        }
        throw new AssertionError("nothing was refused as \"" + reason + "\"");
    }
}
