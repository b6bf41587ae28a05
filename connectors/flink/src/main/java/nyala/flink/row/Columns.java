package nyala.flink.row;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.StringValue;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;

/** The names of a row's values, in order. The rows of one scan share one of these. */
public final class Columns {
    private final List<String> names;
    private final Map<String, Integer> positions = new HashMap<>();

    public Columns(Collection<String> names) {
        this.names = List.copyOf(names);
        for (String name : this.names) {
            checkArgument(positions.putIfAbsent(name, positions.size()) == null, "'%s' is named twice", name);
        }
    }

    public static Columns of(Schema schema) {
        return new Columns(schema.getColumns().stream().map(ColumnSchema::getName).toList());
    }

    public static Columns read(DataInputView in) throws IOException {
        List<String> names = new ArrayList<>();
        for (int left = in.readInt(); left > 0; left--) names.add(StringValue.readString(in));
        return new Columns(names);
    }

    public void write(DataOutputView out) throws IOException {
        out.writeInt(names.size());
        for (String name : names) StringValue.writeString(name, out);
    }

    public List<String> names() {
        return names;
    }

    public int size() {
        return names.size();
    }

    /** The position of exactly this name, or else of the first that differs only in case, or else -1. */
    public int find(String name) {
        Integer exact = positions.get(name);
        if (exact != null) return exact;
        for (int i = 0; i < names.size(); i++) {
            if (names.get(i).equalsIgnoreCase(name)) return i;
        }
        return -1;
    }

    /** As {@link #find}, for a name that must be there. */
    public int require(String name) {
        int position = find(name);
        if (position < 0) throw new MappingException("there is no column '" + name + "' among " + names);
        return position;
    }

    @Override
    public boolean equals(Object other) {
        return this == other || other instanceof Columns columns && names.equals(columns.names);
    }

    @Override
    public int hashCode() {
        return names.hashCode();
    }

    @Override
    public String toString() {
        return names.toString();
    }
}
