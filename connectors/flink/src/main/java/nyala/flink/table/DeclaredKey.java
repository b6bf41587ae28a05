package nyala.flink.table;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import nyala.flink.row.Columns;
import nyala.flink.row.MappingException;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;

/**
 * Flink's planner relies on a declared key: it drops before-images, and lets one row stand for another. So the key must
 * be the table's own. The overrides are the sink's, from column to field.
 */
record DeclaredKey(String table, List<String> key, Map<String, String> overrides) implements Serializable {
    void check(Schema schema) {
        if (key.isEmpty()) return;
        Columns declared = new Columns(key);
        List<String> real = schema.getPrimaryKeyColumns().stream().map(ColumnSchema::getName).toList();
        if (real.size() == key.size() &&
            real.stream().allMatch(column -> declared.find(overrides.getOrDefault(column, column)) >= 0))
            return;
        throw new MappingException("the key of table '" + table + "' is " + real + ", but " + key + " is declared");
    }
}
