package nyala.flink.client;

import java.util.ArrayList;
import java.util.List;
import nyala.flink.row.Cells;
import nyala.flink.row.Columns;
import nyala.flink.row.NamedRow;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.RowResult;

/** The columns that a scan fetches, and how they become a {@link NamedRow}. */
public final class Projection {
    private final Schema schema;
    private final List<String> fetched = new ArrayList<>();
    private final int keyCount;
    private final Type[] types;
    private final Columns names;
    private final int[] positions;

    /**
     * @param columns those that the rows get
     * @param names what the rows call them
     * @param hasKey whether to fetch the whole key, which then comes first, for {@link #placeOf}
     */
    public Projection(Schema schema, List<String> columns, List<String> names, boolean hasKey) {
        this.schema = schema;
        this.names = new Columns(names);
        Columns present = Columns.of(schema);
        keyCount = hasKey ? schema.getPrimaryKeyColumnCount() : 0;
        fetched.addAll(present.names().subList(0, keyCount));
        positions = new int[columns.size()];
        for (int i = 0; i < positions.length; i++) {
            String column = present.names().get(present.require(columns.get(i)));
            if (!fetched.contains(column)) fetched.add(column);
            positions[i] = fetched.indexOf(column);
        }
        types = fetched.stream().map(name -> schema.getColumn(name).getType()).toArray(Type[] ::new);
    }

    public List<String> fetched() {
        return fetched;
    }

    public Object[] read(RowResult row) {
        Object[] cells = new Object[types.length];
        for (int i = 0; i < cells.length; i++) cells[i] = Cells.read(row, i, types[i]);
        return cells;
    }

    public NamedRow toRow(Object[] cells) {
        Object[] values = new Object[positions.length];
        for (int i = 0; i < values.length; i++) values[i] = cells[positions[i]];
        return new NamedRow(names, values);
    }

    private PartialRow toKey(Object[] cells) {
        PartialRow key = schema.newPartialRow();
        for (int i = 0; i < schema.getPrimaryKeyColumnCount(); i++) Cells.write(key, i, cells[i]);
        return key;
    }

    /** For a {@link Cursor}. A row that its key cannot place has its place after its cells. */
    public byte[] placeOf(Object[] cells) {
        return cells.length > types.length ? (byte[])cells[types.length] : Cursor.encode(encodeKey(cells), 0);
    }

    /** The client replaces bytes that are not UTF-8, and such a key would sort elsewhere than its row. */
    boolean isKeyIntact(Object[] cells) {
        for (int i = 0; i < keyCount; i++) {
            if (cells[i] instanceof String text && text.indexOf('\uFFFD') >= 0) return false;
        }
        return true;
    }

    byte[] encodeKey(Object[] cells) {
        return toKey(cells).encodePrimaryKey();
    }
}
