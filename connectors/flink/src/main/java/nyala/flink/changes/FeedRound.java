package nyala.flink.changes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import nyala.flink.client.Alters;
import nyala.flink.client.FeedClient;
import nyala.flink.client.Projection;
import nyala.flink.row.Columns;
import org.apache.kudu.Schema;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.LocatedTablet;
import org.apache.kudu.client.Partition;

/** One look at the feed, from which each of a reader's tablets is read up to the same time. */
final class FeedRound {
    private final ChangeSettings settings;
    private final KuduClient client;
    private final FeedClient.View view;
    private final Map<String, Partition> partitions = new HashMap<>();
    private Scans ofChanges;
    private Scans ofRows;

    FeedRound(ChangeSettings settings, FeedClient feed) throws IOException {
        this.settings = settings;
        view = feed.refresh();
        client = feed.client();
        for (LocatedTablet tablet : view.tablets()) partitions.put(FeedClient.idOf(tablet), tablet.getPartition());
    }

    long now() {
        return view.now();
    }

    boolean isOvertakenByAlter(KuduException failure) throws KuduException {
        return Alters.haveOvertaken(client, view.changes(), failure);
    }

    /** False if its range has been dropped. */
    boolean has(TabletSplit split) {
        settings.checkSameTable(split.tableId(), view);
        return partitions.containsKey(split.tabletId());
    }

    /**
     * Scans find a tablet by its partition. If another tablet has taken that over since this look, it has nothing as
     * early as the window, and the next look ends the split.
     */
    WindowScan open(TabletSplit window) throws IOException {
        Scans scans = window.isSnapshot() ? ofRows() : ofChanges();
        KuduScanToken token = scans.tokens.get(partitions.get(window.tabletId()));
        if (token == null) throw new IOException("tablet " + window.tabletId() + " has just been dropped");
        KuduScannerBuilder builder = KuduScanToken.deserializeIntoScannerBuilder(token.serialize(), client);
        return new WindowScan(window, builder, scans.schema, scans.projection);
    }

    private Scans ofRows() throws IOException {
        if (ofRows != null) return ofRows;
        KuduTable table = client.openTable(settings.address().table());
        List<String> names = Columns.of(table.getSchema()).names();
        ofRows = prepare(table, names, names);
        return ofRows;
    }

    /** Rows get the table's names, also for an auto-incrementing column, which the companion calls _row_id. */
    private Scans ofChanges() throws IOException {
        if (ofChanges != null) return ofChanges;
        Schema schema = view.changes().getSchema();
        int tableKeyCount = schema.getPrimaryKeyColumnCount() - 2;
        List<String> stored = new ArrayList<>(Columns.of(schema).names());
        stored.subList(tableKeyCount, tableKeyCount + 2).clear();
        List<String> names = new ArrayList<>(stored);
        if (stored.get(tableKeyCount - 1).endsWith("_row_id") &&
            client.openTable(settings.address().table()).getSchema().hasAutoIncrementingColumn())
            names.set(tableKeyCount - 1, Schema.getAutoIncrementingColumnName());
        ofChanges = prepare(view.changes(), stored, names);
        return ofChanges;
    }

    private Scans prepare(KuduTable table, List<String> stored, List<String> names) throws IOException {
        Columns present = new Columns(names);
        List<String> wanted = settings.columns() == null ? names : settings.columns();
        List<String> columns = wanted.stream().map(name -> stored.get(present.require(name))).toList();
        Map<Partition, KuduScanToken> tokens = new HashMap<>();
        for (KuduScanToken token : FeedClient.tokensOf(client.newScanTokenBuilder(table)))
            tokens.put(token.getTablet().getPartition(), token);
        return new Scans(table.getSchema(), new Projection(table.getSchema(), columns, wanted, true), tokens);
    }

    private record Scans(Schema schema, Projection projection, Map<Partition, KuduScanToken> tokens) {
    }
}
