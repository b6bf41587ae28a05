import static org.apache.kudu.client.KuduPredicate.ComparisonOp.EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.GREATER;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;

/** Faults that users of other stores have met. Each case writes its table, and returns the check of its answers. */
final class Cases {
    private static final ColumnSchema ID = Table.key("id", Type.INT32);

    private interface Case {
        Interop.Check write(String name) throws Exception;
    }

    private enum Between { NOTHING, BATCH_END, FLUSH }

    private final Server server;
    private final KuduClient client;
    private final Map<String, Interop.Check> checks = new LinkedHashMap<>();

    Cases(Server server) {
        this.server = server;
        this.client = server.client();
    }

    void run() throws Exception {
        // The cases that flush come first, so that the others' rows are still only in the log at the kill.
        add("filters on a column added later", this::filtersOnAddedColumn);
        add("a reused name revives no data", this::reusedColumnName);
        add("delete, flush, write again", name -> deleteThenWrite(name, Between.FLUSH));
        add("delete, then write again", name -> deleteThenWrite(name, Between.BATCH_END));
        add("delete and write in one batch", name -> deleteThenWrite(name, Between.NOTHING));
        add("composite keys stay distinct", this::compositeKeys);
        add("one key twice in a batch", this::keyTwiceInBatch);
        add("omitted is not NULL", this::omittedIsNotNull);
        add("zero keeps its sign", name -> signedZeros(name, 2, id -> id == 1));
        add("zeros in two runs", name -> signedZeros(name, 10_000, id -> id <= 5000));
        add("zeros alternating", name -> signedZeros(name, 10_000, id -> id % 2 == 1));
        add("NaN does not hide", this::notANumber);
        SequenceCases sequences = new SequenceCases(server);
        add("late events lose in every order", sequences::everyOrder);
        add("a stock delete takes the stored sequence", sequences::stockDelete);
        server.killAndRestart();
        checkAll("after a kill");
        server.compact();
        checkAll("after compaction");
        server.restart();
        checkAll("after a restart");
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

    private Table tableOfTwoStrings(String name) throws Exception {
        return new Table(client, name, ID, Table.nullable("a", Type.STRING), Table.nullable("b", Type.STRING));
    }

    private Interop.Check compositeKeys(String name) throws Exception {
        Table t = new Table(client, name, Table.key("a", Type.STRING), Table.key("b", Type.STRING),
                            Table.nullable("v", Type.INT32));
        t.write(t.insert("ab", "c", 1), t.insert("a", "bc", 2), t.insert("", "abc", 3), t.insert("abc", "", 4),
                t.insert("a\0", "bc", 5), t.insert("a", "\0bc", 6), t.insert("", "", 7));
        t.write(t.delete("a", "bc"));
        return () -> {
            Table.expect(t.rows(), "(,,7) (,abc,3) (a,\\0bc,6) (a\\0,bc,5) (ab,c,1) (abc,,4)");
            Table.expect(t.rows(scan -> scan.addPredicate(t.where("a", EQUAL, "a"))), "(a,\\0bc,6)");
        };
    }

    private Interop.Check keyTwiceInBatch(String name) throws Exception {
        Table t = new Table(client, name, ID, Table.nullable("v", Type.INT32));
        Table.expect(Calls.write(client, List.of(t.insert(1, 10), t.insert(2, 20), t.insert(1, 11))),
                     List.of("OK", "OK", "Already present"));
        t.write(t.row(KuduTable::newInsertIgnore, 3, 30), t.row(KuduTable::newInsertIgnore, 3, 31),
                t.row(KuduTable::newInsertIgnore, 1, 12));
        t.write(t.upsert(4, 40), t.upsert(4, 41));
        return () -> Table.expect(t.rows(), "(1,10) (2,20) (3,30) (4,41)");
    }

    private Interop.Check deleteThenWrite(String name, Between between) throws Exception {
        Table t = tableOfTwoStrings(name);
        t.write(t.insert(1, "old", "old"));
        server.compact();
        long before = Calls.now(client);
        if (between == Between.NOTHING) {
            t.write(t.delete(1), t.upsert(1, "new"));
        } else {
            t.write(t.delete(1));
            if (between == Between.FLUSH) server.compact();
            t.write(t.upsert(1, "new"));
        }
        long after = Calls.now(client);
        return () -> {
            Table.expect(t.rows(), "(1,new,NULL)");
            Table.expect(t.rows(scan -> scan.readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampRaw(before)),
                         "(1,old,old)");
            Table.expect(t.rows(scan -> scan.diffScan(before, after)), "(1,new,NULL)");
        };
    }

    private Interop.Check omittedIsNotNull(String name) throws Exception {
        ColumnSchema tier = new ColumnSchemaBuilder("tier", Type.INT32).nullable(true).defaultValue(7).build();
        Table t = new Table(client, name, ID, Table.nullable("name", Type.STRING), tier);
        t.write(t.insert(1, "x", 3), t.insert(2, "x", 3));
        t.write(t.upsert(1, "y"), t.upsert(2, Table.UNSET, null), t.upsert(3, "z"), t.upsert(4, Table.UNSET, null));
        return () -> Table.expect(t.rows(), "(1,y,3) (2,x,NULL) (3,z,7) (4,NULL,NULL)");
    }

    private Interop.Check signedZeros(String name, int count, IntPredicate negative) throws Exception {
        Table t = new Table(client, name, ID, Table.nullable("d", Type.DOUBLE), Table.nullable("f", Type.FLOAT));
        List<Operation> inserts = new ArrayList<>();
        List<String> wanted = new ArrayList<>();
        for (int id = 1; id <= count; id++) {
            double zero = negative.test(id) ? -0.0 : 0.0;
            inserts.add(id == 1 ? t.insert(id, 0.0, 0.0f) : t.insert(id, zero, (float)zero));
            wanted.add("(" + id + "," + zero + "," + zero + ")");
        }
        t.write(inserts);
        long before = Calls.now(client);
        t.write(t.row(KuduTable::newUpdate, 1, -0.0, -0.0f));
        long after = Calls.now(client);
        return () -> {
            Table.expect(t.rows(), wanted);
            Table.expect(t.rows(scan -> scan.addPredicate(t.where("d", EQUAL, 0.0))), wanted);
            Table.expect(t.rows(scan -> scan.addPredicate(t.where("f", EQUAL, -0.0f))), wanted);
            Table.expect(t.rows(scan -> scan.diffScan(before, after)), "(1,-0.0,-0.0)");
        };
    }

    /** Unlike Kudu's, Nyala's NaN equals only itself. */
    private Interop.Check notANumber(String name) throws Exception {
        Table t = new Table(client, name, ID, Table.nullable("x", Type.DOUBLE));
        t.write(t.insert(1, 3.0), t.insert(2, Double.NaN), t.insert(3, 3.0), t.insert(4, null));
        return () -> {
            Table.expect(t.ids(t.where("x", GREATER, 10.0)), "(2)");
            Table.expect(t.ids(t.where("x", EQUAL, Double.NaN)), "(2)");
            Table.expect(t.ids(t.where("x", EQUAL, 3.0)), "(1) (3)");
            Table.expect(t.ids(KuduPredicate.newInListPredicate(t.column("x"), List.of(3.0, 5.0))), "(1) (3)");
            Table.expect(t.ids(t.where("x", LESS, 10.0)), "(1) (3)");
        };
    }

    private Interop.Check filtersOnAddedColumn(String name) throws Exception {
        Table t = new Table(client, name, ID);
        t.write(t.insert(1), t.insert(2));
        server.compact();
        t.alter(new AlterTableOptions().addNullableColumn("n", Type.INT32).addColumn("d", Type.INT32, 7));
        t.write(t.row(KuduTable::newUpdate, 2, Table.UNSET, 9), t.insert(3, 1));
        t.alter(new AlterTableOptions().changeDefault("d", 8));
        t.write(t.insert(4));
        return () -> {
            Table.expect(t.ids(t.where("d", EQUAL, 7)), "(1) (3)");
            Table.expect(t.ids(t.where("d", EQUAL, 9)), "(2)");
            Table.expect(t.ids(t.where("d", EQUAL, 8)), "(4)");
            Table.expect(t.ids(KuduPredicate.newIsNullPredicate(t.column("n"))), "(1) (2) (4)");
        };
    }

    private Interop.Check reusedColumnName(String name) throws Exception {
        Table t = tableOfTwoStrings(name);
        t.write(t.insert(1, "A1", "B1"));
        server.compact();
        KuduScanner open = t.scanner().batchSizeBytes(0).build();
        if (open.nextRows().hasNext()) throw new AssertionError("the scan must still have its row to give");
        t.alter(new AlterTableOptions().dropColumn("b").renameColumn("a", "b").addNullableColumn("a", Type.STRING));
        t.write(t.insert(2, "A2"));
        Table.expect(Calls.rows(t.handle(), open), "(1,A1,B1)");
        return ()
                   -> Table.expect(t.rows(scan -> scan.setProjectedColumnNames(List.of("id", "b", "a"))),
                                   "(1,A1,NULL) (2,A2,NULL)");
    }
}
