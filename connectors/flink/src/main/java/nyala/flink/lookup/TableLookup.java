package nyala.flink.lookup;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import nyala.flink.client.Alters;
import nyala.flink.client.Projection;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TabletScan;
import nyala.flink.row.Cells;
import nyala.flink.row.Columns;
import nyala.flink.row.Fields;
import nyala.flink.row.MappingException;
import nyala.flink.row.NamedRow;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;

/** Finds a table's present rows by the values of some columns, best those of its key. For one thread. */
public final class TableLookup implements AutoCloseable {
    private static final long DEFINITION_AGE_MAX_NS = TimeUnit.SECONDS.toNanos(1);

    private final TableAddress address;
    private final List<String> columns;
    private final KuduClient client;
    private KuduTable table;
    private Columns present;
    private Projection projection;
    private long openedNs;

    /** Finds whole rows. */
    public TableLookup(TableAddress address) {
        this(address, null);
    }

    /** Finds only these columns. */
    public TableLookup(TableAddress address, List<String> columns) {
        this.address = address;
        this.columns = columns;
        client = address.connect();
    }

    /** The rows that equal {@code fields}, a Map or another object that {@link Fields} takes. NULL equals nothing. */
    public List<NamedRow> find(Object fields) throws KuduException {
        return find(fields, ReadMode.READ_LATEST);
    }

    /** The same, but never behind a leader that has just changed. It costs the tablet a small write to its log. */
    public List<NamedRow> findExactly(Object fields) throws KuduException {
        return find(fields, ReadMode.READ_AT_SNAPSHOT);
    }

    private List<NamedRow> find(Object fields, ReadMode mode) throws KuduException {
        for (;;) {
            // Opening the table shows new columns, and makes the client forget that a range was missing.
            if (table == null || System.nanoTime() - openedNs > DEFINITION_AGE_MAX_NS) open();
            try {
                return scan(Fields.of(fields), mode);
            } catch (KuduException failure) {
                KuduTable opened = table;
                table = null;
                if (!Alters.haveOvertaken(client, opened, failure)) throw failure;
            }
        }
    }

    private List<NamedRow> scan(NamedRow wanted, ReadMode mode) throws KuduException {
        KuduScannerBuilder builder = client.newScannerBuilder(table).readMode(mode);
        for (int i = 0; i < wanted.columns().size(); i++) {
            ColumnSchema column = table.getSchema().getColumnByIndex(present.require(wanted.columns().names().get(i)));
            if (!canEqual(column, wanted.get(i))) return List.of();
            builder.addPredicate(Cells.compare(column, ComparisonOp.EQUAL, wanted.get(i)));
        }
        List<NamedRow> rows = new ArrayList<>();
        try (TabletScan scan = new TabletScan(builder, projection, new byte[0])) {
            while (scan.hasMore()) scan.next().forEach(cells -> rows.add(projection.toRow(cells)));
        }
        return rows;
    }

    @Override
    public void close() throws KuduException {
        client.close();
    }

    /** A value of the right kind that is too long or too large for its column is just not there. */
    private static boolean canEqual(ColumnSchema column, Object value) {
        if (value == null) return false;
        try {
            Cells.fit(column, value);
            return true;
        } catch (MappingException misfit) {
            Class<?> stored = Cells.classOf(column.getType());
            if (stored.isInstance(value) || value instanceof Number && Number.class.isAssignableFrom(stored))
                return false;
            throw misfit;
        }
    }

    private void open() throws KuduException {
        KuduTable opened = client.openTable(address.table());
        present = Columns.of(opened.getSchema());
        List<String> names = columns == null ? present.names() : columns;
        projection = new Projection(opened.getSchema(), names, names, false);
        table = opened;
        openedNs = System.nanoTime();
    }
}
