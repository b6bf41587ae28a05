import static org.apache.kudu.client.KuduPredicate.ComparisonOp.EQUAL;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.PartialRow;

/** What a change feed must say. Each case writes its table, and returns the check of its answers. */
final class FeedCases {
    static final ColumnSchema ID = Table.key("id", Type.INT32);
    private static final int HISTORY_SECONDS = 1;

    private interface Case {
        Interop.Check write(String name) throws Exception;
    }

    private enum Between { NOTHING, BATCH_END, FLUSH }

    private final FeedSite site;
    private final KuduClient client;
    private final Map<String, Interop.Check> checks = new LinkedHashMap<>();

    FeedCases(FeedSite site) {
        this.site = site;
        this.client = site.client();
    }

    void run() throws Exception {
        add("delete, flush, write again", name -> deleteThenWrite(name, Between.FLUSH));
        add("delete, then write again", name -> deleteThenWrite(name, Between.BATCH_END));
        add("delete and write in one batch", name -> deleteThenWrite(name, Between.NOTHING));
        add("a reused name revives no data", this::reusedColumnName);
        add("zero keeps its sign", this::signedZeros);
        add("ranges come and go", this::addedAndDroppedRanges);
        add("a string ends the key", this::trailingStringKey);
        add("the key is not unique", this::autoIncrementingKey);
        add("the table has our names", this::clashingNames);
        site.restart();
        checkAll("after a kill");
        site.compact();
        checkAll("after compaction");
        Interop.test("a feed resumes after its history has gone", () -> expiredHistory("expiring"));
        checkAll("after a restart");
        Interop.test("a feed is read on a full disk", () -> fullDisk("full"));
    }

    private void add(String name, Case scenario) {
        Interop.test(name + ", after the write", () -> {
            checks.put(name, scenario.write(name));
            checks.get(name).run();
        });
    }

    private void checkAll(String when) {
        checks.forEach((name, check) -> Interop.test(name + ", " + when, check));
    }

    private Feed feed(String name) throws Exception {
        return new Feed(client, name);
    }

    private Table tableOfTwoStrings(String name) throws Exception {
        return new Table(client, name, ID, Table.nullable("a", Type.STRING), Table.nullable("b", Type.STRING));
    }

    private Interop.Check deleteThenWrite(String name, Between between) throws Exception {
        Table table = tableOfTwoStrings(name);
        table.write(table.insert(1, "old", "old"));
        site.compact();
        long start = Calls.now(client);
        if (between == Between.NOTHING) {
            table.write(table.delete(1), table.upsert(1, "new"));
            return () -> Table.expect(feed(name).since(start), "<(1,old,old) >(1,new,NULL)");
        }
        table.write(table.delete(1));
        if (between == Between.FLUSH) site.compact();
        table.write(table.upsert(1, "new"));
        return () -> Table.expect(feed(name).since(start), "-(1,old,old) +(1,new,NULL)");
    }

    private Interop.Check reusedColumnName(String name) throws Exception {
        Table table = tableOfTwoStrings(name);
        table.write(table.insert(1, "A1", "B1"));
        site.compact();
        Feed earlier = feed(name);
        KuduScanner open = earlier.ordered(0).batchSizeBytes(0).build();
        List<String> changes = earlier.batch(open);
        table.alter(new AlterTableOptions().dropColumn("b").renameColumn("a", "b").addNullableColumn("a", Type.STRING));
        table.write(table.insert(2, "A2"));
        changes.addAll(earlier.rest(open));
        Table.expect(changes, "+(1,A1,B1)");
        return () -> {
            Table.expect(feed(name).columnNames(), "id _ts _op b a");
            Table.expect(feed(name).since(0), "+(1,A1,NULL) +(2,A2,NULL)");
        };
    }

    /** Rows alternate in sign, and then all become -0.0, which changes just the positive ones. */
    private Interop.Check signedZeros(String name) throws Exception {
        Table table = new Table(client, name, ID, Table.nullable("d", Type.DOUBLE), Table.nullable("f", Type.FLOAT));
        List<Integer> ids = IntStream.range(0, 5000).boxed().toList();
        table.write(
            ids.stream().map(id -> table.insert(id, id % 2 == 0 ? 0.0 : -0.0, id % 2 == 0 ? 0f : -0f)).toList());
        table.write(ids.stream().map(id -> table.row(KuduTable::newUpdate, id, -0.0)).toList());
        List<String> wanted = new ArrayList<>();
        for (int id : ids) {
            String changes = id % 2 == 0 ? "+(#,0.0,0.0) <(#,0.0,0.0) >(#,-0.0,0.0)" : "+(#,-0.0,-0.0)";
            wanted.addAll(List.of(changes.replace("#", "" + id).split(" ")));
        }
        return () -> Table.expect(feed(name).since(0), wanted);
    }

    private static PartialRow bound(Schema schema, int id) {
        PartialRow row = schema.newPartialRow();
        row.addInt("id", id);
        return row;
    }

    /** The client remembers that a range is missing, so this also shows that opening the feed makes it forget. */
    private Interop.Check addedAndDroppedRanges(String name) throws Exception {
        Schema schema = new Schema(List.of(ID));
        var options = new CreateTableOptions().setRangePartitionColumns(List.of("id"));
        Table table = new Table(client, name, schema, options.addRangePartition(bound(schema, 0), bound(schema, 10)));
        table.write(table.insert(1));
        Feed first = feed(name);
        Table.expect(first.since(0), "+(1)");
        table.alter(new AlterTableOptions().setComment("the same ranges"));
        Table.expect(List.of(feed(name).ranges()), first.ranges());

        table.alter(new AlterTableOptions().addRangePartition(bound(schema, 10), bound(schema, 20)));
        table.write(table.insert(2), table.insert(11));
        Feed second = feed(name);
        Table.expect(second.since(first.now), "+(2) +(11)");
        table.alter(new AlterTableOptions()
                        .dropRangePartition(bound(schema, 0), bound(schema, 10))
                        .addRangePartition(bound(schema, 0), bound(schema, 10)));
        table.write(table.insert(3), table.insert(12));
        if (first.ranges().equals(second.ranges()) || second.ranges().equals(feed(name).ranges()))
            throw new AssertionError("the text of the ranges has not changed");
        return () -> {
            Table.expect(feed(name).since(second.now), "+(3) +(12)");
            Table.expect(feed(name).since(0), "+(3) +(11) +(12)");
        };
    }

    /** The string is escaped in the companion's key, and bare in the table's and in the range bounds. */
    private Interop.Check trailingStringKey(String name) throws Exception {
        Schema schema = new Schema(List.of(Table.key("k", Type.STRING)));
        PartialRow split = schema.newPartialRow();
        split.addString("k", "a\0");
        var options = new CreateTableOptions().setRangePartitionColumns(List.of("k")).addSplitRow(split);
        Table table = new Table(client, name, schema, options);
        List<String> keys = List.of("", "\0", "\0\0", "a", "a\0", "a\0\0", "a\0\1", "a\1", "ab");
        table.write(keys.stream().map(key -> table.insert(key)).toList());
        table.write(keys.stream().map(key -> table.delete(key)).toList());
        List<String> wanted = new ArrayList<>();
        for (String key : keys) wanted.addAll(List.of("+(" + Values.text(key) + ")", "-(" + Values.text(key) + ")"));
        return () -> {
            Feed feed = feed(name);
            Table.expect(feed.since(0), wanted);
            for (int i = 0; i < keys.size(); i++) {
                var equal = table.where("k", EQUAL, keys.get(i));
                Table.expect(feed.rest(feed.ordered(0).addPredicate(equal).build()), wanted.subList(2 * i, 2 * i + 2));
                PartialRow least = feed.table.getSchema().newPartialRow();
                least.addString("k", keys.get(i));
                least.addLong("_ts", 0);
                least.addByte("_op", (byte)0);
                Table.expect(feed.rest(feed.ordered(0).lowerBound(least).build()),
                             wanted.subList(2 * i, wanted.size()));
                Table.expect(feed.rest(feed.ordered(0).exclusiveUpperBound(least).build()), wanted.subList(0, 2 * i));
            }
        };
    }

    private Interop.Check autoIncrementingKey(String name) throws Exception {
        ColumnSchema key = new ColumnSchemaBuilder("id", Type.INT32).nonUniqueKey(true).build();
        Table table = new Table(client, name, key, Table.nullable("v", Type.STRING));
        table.write(table.insert(7, Table.UNSET, "x"), table.insert(7, Table.UNSET, "y"));
        table.write(table.delete(7, 1L));
        return () -> {
            Table.expect(feed(name).columnNames(), "id _row_id _ts _op v");
            Table.expect(feed(name).since(0), "+(7,1,x) -(7,1,x) +(7,2,y)");
        };
    }

    private Interop.Check clashingNames(String name) throws Exception {
        Table table = new Table(client, name, Table.key("_ts", Type.INT64), Table.nullable("_op", Type.STRING),
                                Table.nullable("__ts", Type.INT64));
        table.write(table.insert(1L, "mine", 2L));
        return () -> {
            Table.expect(feed(name).columnNames(), "_ts ___ts __op _op __ts");
            Table.expect(feed(name).since(0), "+(1,mine,2)");
        };
    }

    static List<String> insert(Table table, int first, int end) throws Exception {
        table.write(IntStream.range(first, end).mapToObj(id -> table.insert(id)).toList());
        return IntStream.range(first, end).mapToObj(id -> "+(" + id + ")").toList();
    }

    /** One consumer has a hold. The other is at the same position of a twin table, which has none. */
    private void expiredHistory(String name) throws Exception {
        List<Table> twins = List.of(new Table(client, name, ID), new Table(client, name + " unheld", ID));
        var age = Map.of("kudu.table.history_max_age_sec", "" + HISTORY_SECONDS);
        for (Table table : twins) table.alter(new AlterTableOptions().alterExtraConfigs(age));
        for (Table table : twins) insert(table, -1, 0);
        long position = feed(name).now;
        feed(name).setHold("first", position + ":its cursor");
        List<String> wanted = insert(twins.get(0), 0, 1000);
        insert(twins.get(1), 0, 1000);
        Thread.sleep(2000 * HISTORY_SECONDS);
        site.compact();
        site.restart();

        Table.expect(List.of(feed(name).table.getExtraConfig().get("nyala.consumer.first")),
                     List.of(position + ":its cursor"));
        Table.expect(List.copyOf(client.openTable(name).getExtraConfig().keySet()), List.copyOf(age.keySet()));
        Table.expect(feed(name).since(position), wanted);
        Table.expect(twins.get(0).rows(scan -> scan.readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampRaw(position)),
                     "(-1)");
        expectExpired(name + " unheld", position);
        feed(name).setHold("first", "");
        site.compact();
        expectExpired(name, position);
    }

    private void expectExpired(String name, long position) throws Exception {
        Feed feed = feed(name);
        for (ReadMode mode : ReadMode.values()) {
            KuduScanner scanner = feed.window(position, feed.now).readMode(mode).build();
            String message = Feed.expectRefusal("history has expired", () -> feed.rest(scanner));
            if (!message.matches("(?s).*" + position + ".*oldest position is \\d+.*snapshot.*"))
                throw new AssertionError(message);
        }
        Table.expect(feed.rest(feed.scanner().build()), "");
    }

    /** Full as far as the reserve goes. tests/cli fills a real volume. */
    private void fullDisk(String name) throws Exception {
        Table table = new Table(client, name, ID);
        List<String> wanted = insert(table, 0, 100);
        feed(name).setHold("reader", "0");
        site.restart("--fs_wal_dir_reserved_bytes=" + (1L << 60), "--fs_data_dirs_reserved_bytes=" + (1L << 60));
        site.cluster().await(() -> {
            List<String> codes = Calls.write(client, List.of(table.upsert(0)));
            return codes.equals(List.of("IO error")) ? null : "a write is answered " + codes;
        });
        Table.expect(feed(name).since(0), wanted);
        feed(name).setHold("reader", "");
        site.restart();
        insert(table, 100, 101);
        Table.expect(feed(name).since(0).subList(100, 101), "+(100)");
    }
}
