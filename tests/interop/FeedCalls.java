import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.ReplicaSelection;
import org.apache.kudu.util.HybridTimeUtil;

/** The stock client's other calls on a companion, which must pass for an ordinary table that is read-only. */
final class FeedCalls {
    private static final String NAME = "calls";
    private static final int ROWS = 10_000;

    private final FeedSite site;
    private final KuduClient client;
    private final Table table;
    private final List<String> wanted = new ArrayList<>();

    FeedCalls(FeedSite site) throws Exception {
        this.site = site;
        client = site.client();
        Schema schema = new Schema(List.of(Table.key("k", Type.STRING), Table.nullable("v", Type.INT64)));
        table = new Table(client, NAME, schema, new CreateTableOptions().addHashPartitions(List.of("k"), 2));
        for (long version = 0; version < 2; version++) {
            long value = version;
            table.write(IntStream.range(0, ROWS).mapToObj(id -> table.upsert("k\0" + id, value)).toList());
        }
        for (int id = 0; id < ROWS; id++)
            wanted.addAll(List.of("+(k\\0" + id + ",0)", "<(k\\0" + id + ",0)", ">(k\\0" + id + ",1)"));
        site.compact();
    }

    void run() {
        Interop.test("a companion is hidden and read-only", this::readOnly);
        Interop.test("scan tokens split a feed", this::tokens);
        Interop.test("slow readers of a feed", this::slowReaders);
        Interop.test("a feed is read across a failure", this::failover);
        Interop.test("a window's end is a snapshot", this::windowEnds);
    }

    private void expectAll(List<String> changes) {
        Table.expect(Calls.sorted(changes), Calls.sorted(wanted));
    }

    private void readOnly() throws Exception {
        Feed feed = new Feed(client, NAME);
        String name = feed.table.getName();
        Table.expect(client.getTablesList("$changes").getTablesList(), "");
        if (!client.tableExists(name) || client.tableExists("none$changes") || client.tableExists(name + "$changes"))
            throw new AssertionError("the wrong companions exist");
        if (feed.table.getTableStatistics().getOnDiskSize() < 0) throw new AssertionError("it has no size");
        Operation insert = feed.table.newInsert();
        insert.getRow().addString("k", "x");
        insert.getRow().addLong("_ts", 1);
        insert.getRow().addByte("_op", (byte)0);
        Table.expect(Calls.write(client, List.of(insert)), List.of("Invalid argument"));
        Feed.expectRefusal("read-only", () -> client.deleteTable(name));
        Feed.expectRefusal("read-only", () -> client.deleteTable(name, 60));
        for (AlterTableOptions alter :
             List.of(new AlterTableOptions().dropColumn("v"), new AlterTableOptions().renameTable("other"),
                     new AlterTableOptions().alterExtraConfigs(Map.of("nyala.feed.now", "1"))))
            Feed.expectRefusal("read-only", () -> client.alterTable(name, alter));
        Feed.expectRefusal("reserved", () -> new Table(client, name, FeedCases.ID));
        Feed.expectRefusal("reserved", () -> table.alter(new AlterTableOptions().renameTable("new$changes")));
        Feed.expectRefusal("POSITION", () -> feed.setHold("c", "soon"));
        Feed.expectRefusal("no diff scan", () -> feed.rest(feed.scanner().diffScan(1, feed.now).build()));
    }

    private void tokens() throws Exception {
        Feed feed = new Feed(client, NAME);
        for (boolean carriesMetadata : List.of(true, false)) {
            var builder = client.newScanTokenBuilder(feed.table).setSplitSizeBytes(4096);
            builder.includeTableMetadata(carriesMetadata).includeTabletMetadata(carriesMetadata);
            builder.addPredicate(feed.before(feed.now)).replicaSelection(ReplicaSelection.CLOSEST_REPLICA);
            List<KuduScanToken> tokens = builder.build();
            if (tokens.size() <= 2) throw new AssertionError("no tablet was split");
            List<String> changes = new ArrayList<>();
            try (KuduClient worker = site.cluster().connect()) {
                for (KuduScanToken token : tokens)
                    changes.addAll(feed.rest(KuduScanToken.deserializeIntoScanner(token.serialize(), worker)));
            }
            expectAll(changes);
        }
    }

    private void slowReaders() throws Exception {
        Feed feed = new Feed(client, NAME);
        KuduScanner tolerant = feed.ordered(0).batchSizeBytes(4096).build();
        KuduScanner keptAlive = feed.window(0, feed.now).batchSizeBytes(4096).build();
        List<String> tolerantChanges = feed.batch(tolerant);
        List<String> keptChanges = feed.batch(keptAlive);
        for (int pause = 0; pause < 15; pause++) {
            Thread.sleep(FeedSite.SCANNER_LIFETIME_MS / 10);
            keptAlive.keepAlive();
        }
        keptChanges.addAll(feed.rest(keptAlive));
        tolerantChanges.addAll(feed.rest(tolerant));
        expectAll(keptChanges);
        expectAll(tolerantChanges);
    }

    /** Of three servers, the one that is being read stays down until the end. */
    private void failover() throws Exception {
        Feed feed = new Feed(client, NAME);
        KuduScanner scanner = feed.ordered(0).batchSizeBytes(4096).build();
        List<String> changes = feed.batch(scanner);
        site.cluster().leaderOf(NAME).kill();
        if (site.cluster().nodes.size() == 1) site.cluster().start();
        changes.addAll(feed.rest(scanner));
        expectAll(changes);
        expectAll(new Feed(client, NAME).since(0));
        site.cluster().start();
    }

    /** Once a window has been read, nothing is ever written into it, even if it ended in the future. */
    private void windowEnds() throws Exception {
        long second = HybridTimeUtil.clockTimestampToHTTimestamp(1, TimeUnit.SECONDS);
        for (ReadMode mode : ReadMode.values()) {
            Feed feed = new Feed(client, NAME);
            long end = feed.now + second;
            try (KuduClient other = site.cluster().connect()) {
                Feed apart = new Feed(other, NAME);
                Table.expect(apart.rest(apart.window(feed.now, end).readMode(mode).build()), "");
            }
            table.write(table.insert(mode.name(), 0L));
            Table.expect(feed.rest(feed.window(feed.now, end).build()), "");
            Table.expect(new Feed(client, NAME).since(end), "+(" + mode + ",0)");
            KuduScanner tooFar = feed.window(feed.now, end + 60 * second).readMode(mode).build();
            Feed.expectRefusal("in the future", () -> feed.rest(tooFar));
        }
        Feed feed = new Feed(client, NAME);
        var cut = feed.window(feed.now, feed.now + 60 * second).readMode(ReadMode.READ_AT_SNAPSHOT);
        Table.expect(feed.rest(cut.snapshotTimestampRaw(feed.now).build()), "");
    }
}
