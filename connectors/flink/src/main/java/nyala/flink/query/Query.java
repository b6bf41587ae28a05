package nyala.flink.query;

import java.util.List;
import nyala.flink.client.Projection;
import nyala.flink.row.Cells;
import nyala.flink.row.Columns;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;

/**
 * A query that has been parsed. What it does not say is null.
 *
 * @param columns null for {@code *}
 * @param fields what each of the columns is to be called
 */
record Query(List<String> columns, List<String> fields, String table, List<Condition> conditions, Long snapshotMicros,
             String message) {
    enum Test { EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, IS_NULL, IS_NOT_NULL, IN }

    record Condition(String column, Test test, List<Object> values) {
        KuduPredicate toPredicate(Schema schema) {
            ColumnSchema found = schema.getColumnByIndex(Columns.of(schema).require(column));
            return switch (test) {
                case IS_NULL -> KuduPredicate.newIsNullPredicate(found);
                case IS_NOT_NULL -> KuduPredicate.newIsNotNullPredicate(found);
                case IN -> Cells.among(found, values);
                default -> Cells.compare(found, ComparisonOp.valueOf(test.name()), values.get(0));
            };
        }
    }

    Projection toProjection(Schema schema, boolean hasKey) {
        if (columns != null) return new Projection(schema, columns, fields, hasKey);
        List<String> all = Columns.of(schema).names();
        return new Projection(schema, all, all, hasKey);
    }
}
