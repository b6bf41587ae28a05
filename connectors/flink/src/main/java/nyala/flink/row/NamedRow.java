package nyala.flink.row;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Values with their names. Those that come from a table are null, Boolean, Byte, Short, Integer, Long, Float, Double,
 * BigDecimal, String, byte[], LocalDate or Instant.
 */
public final class NamedRow {
    private final Columns columns;
    private final Object[] values;

    /** Keeps the array, which must not change afterwards. */
    public NamedRow(Columns columns, Object[] values) {
        checkArgument(columns.size() == values.length, "there must be one value for each name");
        this.columns = columns;
        this.values = values;
    }

    public Columns columns() {
        return columns;
    }

    public Object get(int position) {
        return values[position];
    }

    public Object get(String name) {
        return values[columns.require(name)];
    }

    /** The value as another class that holds it exactly, such as an INT as a Long. */
    public <T> T get(String name, Class<T> type) {
        return type.cast(Values.convert(get(name), type));
    }

    public Map<String, Object> toMap() {
        Map<String, Object> map = new LinkedHashMap<>();
        for (int i = 0; i < values.length; i++) map.put(columns.names().get(i), values[i]);
        return map;
    }

    @Override
    public String toString() {
        return toMap().toString();
    }
}
