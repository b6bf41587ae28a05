package nyala.flink.table;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import java.util.stream.IntStream;
import nyala.flink.row.Cells;
import nyala.flink.row.MappingException;
import nyala.flink.row.NamedRow;
import nyala.flink.row.Values;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.logical.utils.LogicalTypeUtils;

/** Converts one declared column's values to Flink's internal classes, and back. */
final class SqlColumn implements Serializable {
    private static final long serialVersionUID = 1L;

    private final String name;
    private final LogicalType type;
    private final Class<?> valueClass;
    private final RowData.FieldGetter getter;

    private SqlColumn(String name, LogicalType type, int position) {
        this.name = name;
        this.type = type;
        valueClass = switch (type.getTypeRoot()) {
            case BOOLEAN, TINYINT, SMALLINT, INTEGER, BIGINT, FLOAT, DOUBLE ->
                LogicalTypeUtils.toInternalConversionClass(type);
            case DECIMAL -> BigDecimal.class;
            case CHAR, VARCHAR -> String.class;
            case BINARY, VARBINARY -> byte[].class;
            case DATE -> LocalDate.class;
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> Instant.class;
            default -> throw new ValidationException("column '" + name + "': Nyala has no type for " + type);
        };
        getter = RowData.createFieldGetter(type, position);
    }

    /** The first {@code count} fields of a row type. */
    static List<SqlColumn> of(DataType rowType, int count) {
        List<RowType.RowField> fields = ((RowType)rowType.getLogicalType()).getFields();
        return IntStream.range(0, count)
            .mapToObj(i -> new SqlColumn(fields.get(i).getName(), fields.get(i).getType(), i))
            .toList();
    }

    static List<String> namesOf(List<SqlColumn> columns) {
        return columns.stream().map(SqlColumn::name).toList();
    }

    /** A row of the columns' values, with room for {@code extraCount} more after them. */
    static GenericRowData toFlink(List<SqlColumn> columns, NamedRow values, int extraCount) {
        GenericRowData row = new GenericRowData(columns.size() + extraCount);
        for (int i = 0; i < columns.size(); i++) row.setField(i, columns.get(i).toFlink(values.get(i)));
        return row;
    }

    /** The same column, at another position of its rows. */
    SqlColumn at(int position) {
        return new SqlColumn(name, type.copy(true), position);
    }

    String name() {
        return name;
    }

    Object fromFlink(RowData row) {
        Object field = getter.getFieldOrNull(row);
        if (field instanceof StringData text) return text.toString();
        if (field instanceof DecimalData number) return number.toBigDecimal();
        if (field instanceof TimestampData time) return time.toInstant();
        if (field instanceof Integer days && valueClass == LocalDate.class) return LocalDate.ofEpochDay(days);
        return field;
    }

    private Object toFlink(Object cell) {
        try {
            if (cell == null && !type.isNullable()) throw new MappingException("it is declared NOT NULL, but is NULL");
            Object value = Values.convert(cell, valueClass);
            if (value instanceof String text) return StringData.fromString(text);
            if (value instanceof BigDecimal number) return toDecimal(number, (DecimalType)type);
            if (value instanceof LocalDate date) return (int)date.toEpochDay();
            if (value instanceof Instant time) return toTimestamp(time, LogicalTypeChecks.getPrecision(type));
            return value;
        } catch (MappingException misfit) {
            throw misfit.at("column '" + name + "'");
        }
    }

    private static DecimalData toDecimal(BigDecimal number, DecimalType type) {
        BigDecimal exact = Cells.fitDecimal(number, type.getPrecision(), type.getScale());
        return DecimalData.fromBigDecimal(exact, type.getPrecision(), type.getScale());
    }

    /** Cut to the declared precision, as Flink's event time needs TIMESTAMP(3). */
    private static TimestampData toTimestamp(Instant time, int precision) {
        int unitNs = (int)Math.pow(10, 9 - precision);
        return TimestampData.fromInstant(time.minusNanos(time.getNano() % unitNs));
    }
}
