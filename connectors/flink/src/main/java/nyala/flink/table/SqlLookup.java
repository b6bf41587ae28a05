package nyala.flink.table;

import java.io.IOException;
import java.util.Collection;
import java.util.List;
import nyala.flink.client.TableAddress;
import nyala.flink.lookup.TableLookup;
import nyala.flink.row.Columns;
import nyala.flink.row.NamedRow;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.kudu.client.KuduException;

/** Finds the rows for one record of a lookup join. It is public because Flink generates code that calls it. */
public final class SqlLookup extends LookupFunction {
    private static final long serialVersionUID = 1L;

    private final TableAddress address;
    private final List<SqlColumn> columns;
    private final List<SqlColumn> keys;
    private final int retriesMax;
    private transient Columns keyNames;
    private transient TableLookup table;

    SqlLookup(TableAddress address, List<SqlColumn> columns, List<SqlColumn> keys, int retriesMax) {
        this.address = address;
        this.columns = columns;
        this.keys = keys;
        this.retriesMax = retriesMax;
    }

    @Override
    public void open(FunctionContext context) {
        keyNames = new Columns(SqlColumn.namesOf(keys));
        table = new TableLookup(address, SqlColumn.namesOf(columns));
    }

    @Override
    public Collection<RowData> lookup(RowData keyRow) throws IOException {
        NamedRow key = new NamedRow(keyNames, keys.stream().map(column -> column.fromFlink(keyRow)).toArray());
        for (int retries = 0;; retries++) {
            try {
                return table.find(key).stream().<RowData>map(row -> SqlColumn.toFlink(columns, row, 0)).toList();
            } catch (KuduException failure) {
                if (retries >= retriesMax) throw failure;
            }
        }
    }

    @Override
    public void close() throws KuduException {
        if (table != null) table.close();
    }
}
