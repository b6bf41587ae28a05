package nyala.flink.sink;

import java.util.Arrays;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import nyala.flink.row.Cells;
import nyala.flink.row.Columns;
import nyala.flink.row.MappingException;
import nyala.flink.row.NamedRow;
import org.apache.kudu.Schema;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;

/** Which field goes to which column, for one list of fields and one definition of the table. */
final class Binding {
    private final KuduTable table;
    private final Schema schema;
    private final Columns columns;
    private final int[] fieldOfColumn;
    private final boolean usesAllFields;
    private int[] lastWritten;
    private Columns lastWrittenNames;

    Binding(KuduTable table, Columns fields, Map<String, String> overrides) {
        this.table = table;
        schema = table.getSchema();
        columns = Columns.of(schema);
        fieldOfColumn = new int[columns.size()];
        Arrays.fill(fieldOfColumn, -1);
        for (String field : fields.names()) {
            int column = columns.find(field);
            if (column >= 0) fieldOfColumn[column] = fields.find(columns.names().get(column));
        }
        overrides.forEach((column, field) -> fieldOfColumn[columns.require(column)] = fields.find(field));
        usesAllFields = Arrays.stream(fieldOfColumn).filter(field -> field >= 0).distinct().count() == fields.size();
    }

    boolean usesAllFields() {
        return usesAllFields;
    }

    Operation toOperation(Write write) {
        Operation operation = switch (write.kind()) {
            case INSERT -> table.newInsert();
            case UPSERT -> table.newUpsert();
            case UPDATE -> table.newUpdate();
            case DELETE -> table.newDelete();
        };
        for (int column : written(write)) Cells.write(operation.getRow(), column, valueOf(write, column));
        return operation;
    }

    /** The same write with just the cells that it sets, under their columns' names and in their columns' classes. */
    Write resolve(Write write) {
        int[] written = written(write);
        if (!Arrays.equals(written, lastWritten)) {
            lastWritten = written;
            lastWrittenNames = new Columns(Arrays.stream(written).mapToObj(columns.names()::get).toList());
        }
        Object[] cells = new Object[written.length];
        Arrays.setAll(cells, i -> Cells.fit(schema.getColumnByIndex(written[i]), valueOf(write, written[i])));
        return new Write(write.kind(), new NamedRow(lastWrittenNames, cells), Set.of(),
                         write.propagatedTimestamp(), write.consistency());
    }

    Map<String, Object> keyOf(Write write) {
        Map<String, Object> key = new LinkedHashMap<>();
        for (int column : written(write)) {
            if (column < schema.getPrimaryKeyColumnCount())
                key.put(columns.names().get(column), valueOf(write, column));
        }
        return key;
    }

    /** The positions of the columns that a write sets. The server fills an auto-incrementing one for an insert. */
    private int[] written(Write write) {
        int keyCount = schema.getPrimaryKeyColumnCount();
        int[] written = new int[fieldOfColumn.length];
        int count = 0;
        for (int column = 0; column < keyCount; column++) {
            if (write.kind() != Write.Kind.INSERT || !schema.getColumnByIndex(column).isAutoIncrementing())
                written[count++] = column;
        }
        BitSet untouched = new BitSet(0);
        for (String column : write.untouched()) untouched.set(columns.require(column));
        for (int column = keyCount; write.kind() != Write.Kind.DELETE && column < fieldOfColumn.length; column++) {
            if (fieldOfColumn[column] >= 0 && !untouched.get(column)) written[count++] = column;
        }
        return count == written.length ? written : Arrays.copyOf(written, count);
    }

    private Object valueOf(Write write, int column) {
        if (fieldOfColumn[column] >= 0) return write.fields().get(fieldOfColumn[column]);
        throw new MappingException("none of the fields " + write.fields().columns() +
                                   " gives the key column '" + columns.names().get(column) + "'");
    }
}
