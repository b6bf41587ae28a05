package nyala.flink.changes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import nyala.flink.client.Projection;
import nyala.flink.client.TabletScan;
import nyala.flink.row.Cells;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;

/** Reads one tablet's snapshot, or one window of its changes, in key order. */
final class WindowScan implements AutoCloseable {
    /** The values of the companion's column _op. */
    private static final byte INSERT = 0, BEFORE = 1, AFTER = 2, DELETE = 3;

    private final TabletSplit window;
    private final Projection projection;
    private final TabletScan scan;
    private final int timestampAt;
    private Object[] before;
    private Fetched last;

    /** {@code schema} is the table's for a snapshot, and else the companion's. */
    WindowScan(TabletSplit window, KuduScannerBuilder builder, Schema schema, Projection projection) {
        this.window = window;
        this.projection = projection;
        // The companion's key ends with _ts and _op, under whatever names.
        timestampAt = schema.getPrimaryKeyColumnCount() - 2;
        if (!window.isSnapshot()) {
            ColumnSchema timestamp = schema.getColumnByIndex(timestampAt);
            builder.addPredicate(Cells.compare(timestamp, ComparisonOp.GREATER_EQUAL, window.start()));
            builder.addPredicate(Cells.compare(timestamp, ComparisonOp.LESS, window.end()));
        }
        builder.setFaultTolerant(true).snapshotTimestampRaw(window.end());
        scan = new TabletScan(builder, projection, window.place());
    }

    boolean hasMore() {
        return scan.hasMore();
    }

    List<Fetched> next() throws IOException {
        List<Fetched> fetched = new ArrayList<>();
        for (Object[] cells : scan.next()) {
            Change change = window.isSnapshot()
                                ? new Change(Change.Kind.SNAPSHOT, window.start(), null, projection.toRow(cells))
                                : toChange(cells);
            if (change != null) fetched.add(new Fetched(window, change, projection, cells));
        }
        if (!fetched.isEmpty()) last = fetched.get(fetched.size() - 1);
        return fetched;
    }

    /** Where another scan would go on. */
    TabletSplit position() {
        return last == null ? window : window.after(projection.placeOf(last.cells()));
    }

    @Override
    public void close() {
        scan.close();
    }

    /** Null for the first half of an update, whose second may be in the next batch. */
    private Change toChange(Object[] cells) throws IOException {
        long timestamp = (Long)cells[timestampAt];
        byte operation = (Byte)cells[timestampAt + 1];
        Object[] waiting = before;
        before = operation == BEFORE ? cells : null;
        if ((waiting != null) != (operation == AFTER)) throw new IOException("half of an update came at " + timestamp);
        return switch (operation) {
            case INSERT -> new Change(Change.Kind.INSERT, timestamp, null, projection.toRow(cells));
            case BEFORE -> null;
            case AFTER -> new Change(Change.Kind.UPDATE, timestamp, projection.toRow(waiting), projection.toRow(cells));
            case DELETE -> new Change(Change.Kind.DELETE, timestamp, projection.toRow(cells), null);
            default -> throw new IOException("the feed has an unknown operation, " + operation);
        };
    }
}
