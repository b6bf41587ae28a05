import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;

/** A table, by default of one tablet, with short ways to write and read it. */
final class Table {
    /** In place of a cell: the operation leaves the column unset. */
    static final Object UNSET = new Object();

    private final KuduClient client;
    private KuduTable table;

    Table(KuduClient client, String name, ColumnSchema... columns) throws KuduException {
        this(client, name, Map.of(), columns);
    }

    Table(KuduClient client, String name, Map<String, String> properties, ColumnSchema... columns)
        throws KuduException {
        this(client, name, new Schema(List.of(columns)),
             new CreateTableOptions().setRangePartitionColumns(List.of()).setExtraConfigs(properties));
    }

    Table(KuduClient client, String name, Schema schema, CreateTableOptions options) throws KuduException {
        this.client = client;
        table = client.createTable(name, schema, options);
    }

    static ColumnSchema key(String name, Type type) {
        return new ColumnSchemaBuilder(name, type).key(true).build();
    }

    static ColumnSchema nullable(String name, Type type) {
        return new ColumnSchemaBuilder(name, type).nullable(true).build();
    }

    KuduTable handle() {
        return table;
    }

    /** Cells are in the schema's order. Columns after the last are unset. */
    Operation row(Function<KuduTable, Operation> kind, Object... cells) {
        Operation operation = kind.apply(table);
        for (int i = 0; i < cells.length; i++) {
            if (cells[i] != UNSET) operation.getRow().addObject(i, cells[i]);
        }
        return operation;
    }

    Operation insert(Object... cells) {
        return row(KuduTable::newInsert, cells);
    }

    Operation upsert(Object... cells) {
        return row(KuduTable::newUpsert, cells);
    }

    Operation delete(Object... cells) {
        return row(KuduTable::newDelete, cells);
    }

    void write(Operation... batch) throws KuduException {
        write(List.of(batch));
    }

    void write(List<Operation> batch) throws KuduException {
        expect(Calls.write(client, batch), Collections.nCopies(batch.size(), "OK"));
    }

    void alter(AlterTableOptions options) throws KuduException {
        client.alterTable(table.getName(), options);
        table = client.openTable(table.getName());
    }

    KuduScannerBuilder scanner() {
        return client.newScannerBuilder(table);
    }

    /** In key order. An unordered scan must find the same rows. */
    List<String> rows(UnaryOperator<KuduScannerBuilder> narrow) throws KuduException {
        List<String> ordered = Calls.rows(table, narrow.apply(scanner().setFaultTolerant(true)).build());
        expect(Calls.sorted(Calls.rows(table, narrow.apply(scanner()).build())), Calls.sorted(ordered));
        return ordered;
    }

    List<String> rows() throws KuduException {
        return rows(builder -> builder);
    }

    List<String> ids(KuduPredicate predicate) throws KuduException {
        return rows(builder -> builder.addPredicate(predicate).setProjectedColumnNames(List.of("id")));
    }

    ColumnSchema column(String name) {
        return table.getSchema().getColumn(name);
    }

    KuduPredicate where(String name, KuduPredicate.ComparisonOp op, Object value) {
        return KuduPredicate.newComparisonPredicate(column(name), op, value);
    }

    /** `wanted` has a space between rows. */
    static void expect(List<String> got, String wanted) {
        expect(got, wanted.isEmpty() ? List.of() : List.of(wanted.split(" ")));
    }

    static void expect(List<String> got, List<String> wanted) {
        if (got.equals(wanted)) return;
        throw new AssertionError(
            String.format("got %d: %.300s; wanted %d: %.300s", got.size(), got, wanted.size(), wanted));
    }
}
