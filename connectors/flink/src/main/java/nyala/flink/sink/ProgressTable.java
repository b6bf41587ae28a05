package nyala.flink.sink;

import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import nyala.flink.row.Cells;
import nyala.flink.row.Values;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.RowError;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.client.Upsert;

/** A row for each writer, with the last of its intervals that was begun and whether that was finished. */
final class ProgressTable implements AutoCloseable {
    enum State { UNTOUCHED, IN_DOUBT, COMPLETE }

    private final String target;
    private final KuduTable table;
    private final KuduSession session;
    private final KuduClient client;

    /** Has a client of its own, so that its writes stay out of the sink's metrics. */
    ProgressTable(SinkSettings settings) throws KuduException {
        target = settings.address().table();
        client = settings.address().connect();
        try {
            if (!client.tableExists(settings.progressTable())) create(settings.progressTable());
            table = client.openTable(settings.progressTable());
        } catch (KuduException failure) {
            client.close();
            throw failure;
        }
        session = client.newSession();
    }

    State stateOf(Interval interval) throws KuduException {
        ColumnSchema writer = table.getSchema().getColumn("writer");
        KuduScannerBuilder builder = client.newScannerBuilder(table);
        builder.addPredicate(Cells.compare(writer, ComparisonOp.EQUAL, interval.writer()));
        // Unlike READ_LATEST, a snapshot cannot miss a write that a former leader acknowledged.
        KuduScanner scanner = builder.readMode(ReadMode.READ_AT_SNAPSHOT).build();
        State state = State.UNTOUCHED;
        while (scanner.hasMoreRows()) {
            for (RowResult row : scanner.nextRows()) {
                long last = row.getLong("last_interval");
                if (last > interval.number()) state = State.COMPLETE;
                if (last == interval.number()) state = row.getBoolean("is_complete") ? State.COMPLETE : State.IN_DOUBT;
            }
        }
        return state;
    }

    void set(Interval interval, State state) throws IOException {
        Upsert upsert = table.newUpsert();
        PartialRow row = upsert.getRow();
        row.addString("writer", interval.writer());
        row.addString("target", target);
        row.addLong("last_interval", interval.number());
        row.addBoolean("is_complete", state == State.COMPLETE);
        row.addLong("written_at", Values.toMicros(Instant.now()));
        RowError error = session.apply(upsert).getRowError();
        if (error != null) throw new IOException("table '" + table.getName() + "': " + error.getErrorStatus());
    }

    @Override
    public void close() throws KuduException {
        client.close();
    }

    private void create(String name) throws KuduException {
        Schema schema =
            new Schema(List.of(new ColumnSchema.ColumnSchemaBuilder("writer", Type.STRING).key(true).build(),
                               column("target", Type.STRING), column("last_interval", Type.INT64),
                               column("is_complete", Type.BOOL), column("written_at", Type.UNIXTIME_MICROS)));
        CreateTableOptions options = new CreateTableOptions().setRangePartitionColumns(List.of());
        options.setExtraConfigs(Map.of("kudu.table.history_max_age_sec", "900"));
        try {
            client.createTable(name, schema, options);
        } catch (KuduException failure) {
            if (!client.tableExists(name)) throw failure; // Else another subtask was faster.
        }
    }

    private static ColumnSchema column(String name, Type type) {
        return new ColumnSchema.ColumnSchemaBuilder(name, type).build();
    }
}
