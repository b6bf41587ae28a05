import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;

/** A sequence column as the stock client meets it. Each case writes its table, and returns the check of its answers. */
final class SequenceCases {
    private static final String PROPERTY = "nyala.table.sequence_column";
    private static final ColumnSchema[] COLUMNS = {Table.key("id", Type.INT32), Table.nullable("seq", Type.INT64),
                                                   Table.nullable("v", Type.STRING)};
    private static final int[][] ORDERS = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};

    /** Without a value, a delete. */
    private record Event(long sequence, String value) {
    }

    private static final Event[] KEPT = {new Event(20, "new"), new Event(10, "old"), new Event(15, null)};
    private static final Event[] GONE = {new Event(10, "old"), new Event(30, null), new Event(20, "late")};

    private final Server server;
    private final KuduClient client;

    SequenceCases(Server server) {
        this.server = server;
        this.client = server.client();
    }

    /** The client writes the upserts. It has no way to give a delete a sequence, so SQL sends those. */
    Interop.Check everyOrder(String name) throws Exception {
        String plainName = name.replace(' ', '_');
        Table t = new Table(client, plainName, Map.of(PROPERTY, "seq"), COLUMNS);
        for (int turn = 0; turn < KEPT.length; turn++) {
            List<Operation> upserts = new ArrayList<>();
            List<String> deletes = new ArrayList<>();
            for (int id = 0; id < 2 * ORDERS.length; id++) {
                Event event = (id < ORDERS.length ? KEPT : GONE)[ORDERS[id % ORDERS.length][turn]];
                if (event.value == null) deletes.add("(" + id + ", " + event.sequence + ")");
                else upserts.add(t.upsert(id, event.sequence, event.value));
            }
            t.write(upserts);
            server.run(Programs.nyala(), "sql", "kudu://" + server.master,
                       "delete from " + plainName + " values " + String.join(", ", deletes));
        }
        return () -> {
            List<Operation> late = new ArrayList<>();
            for (int id = 0; id < 2 * ORDERS.length; id++) late.add(t.upsert(id, 19L, "late"));
            t.write(late);
            Table.expect(t.rows(), "(0,20,new) (1,20,new) (2,20,new) (3,20,new) (4,20,new) (5,20,new)");
        };
    }

    Interop.Check stockDelete(String name) throws Exception {
        Table t = new Table(client, name, COLUMNS);
        t.write(t.insert(1, 20L, "a"), t.insert(2, 20L, "a"), t.insert(3, 20L, "a"));
        t.alter(new AlterTableOptions().alterExtraConfigs(Map.of(PROPERTY, "seq")));
        t.alter(new AlterTableOptions().renameColumn("seq", "n"));
        Table.expect(List.of(t.handle().getExtraConfig().get(PROPERTY)), "n");
        // The client leaves out the 99, or the tie that follows would lose.
        t.write(t.delete(1), t.delete(2, 99L), t.upsert(2, 20L, "tie"), t.upsert(3, 30L, "b"), t.upsert(3, 25L, "late"),
                t.row(KuduTable::newUpdate, 3, Table.UNSET, "unset"));
        return () -> {
            t.write(t.insert(1, 19L, "late"), t.row(KuduTable::newUpdate, 3, 29L, "late"));
            Table.expect(t.rows(), "(2,20,tie) (3,30,unset)");
        };
    }
}
