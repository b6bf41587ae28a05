package nyala.flink.row;

import java.math.BigDecimal;
import java.sql.Date;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnTypeAttributes;
import org.apache.kudu.Type;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.RowResult;

/** Moves single values between {@link NamedRow}'s classes and the Kudu client's rows. */
public final class Cells {
    private Cells() {
    }

    public static Object read(RowResult row, int index, Type type) {
        if (row.isNull(index)) return null;
        return switch (type) {
            case DATE -> LocalDate.ofEpochDay(row.getInt(index));
            case UNIXTIME_MICROS -> Values.fromMicros(row.getLong(index));
            default -> row.getObject(index);
        };
    }

    public static void write(PartialRow row, int index, Object value) {
        Object cell = fit(row.getSchema().getColumnByIndex(index), value);
        row.addObject(index, cell instanceof LocalDate date ? new ExactDate(date) : toWire(cell));
    }

    public static KuduPredicate compare(ColumnSchema column, ComparisonOp operator, Object value) {
        Object cell = fit(column, value);
        if (cell instanceof LocalDate date)
            return KuduPredicate.newComparisonPredicate(column, operator, new ExactDate(date));
        return KuduPredicate.newComparisonPredicate(column, operator, toWire(cell));
    }

    public static KuduPredicate among(ColumnSchema column, List<Object> values) {
        return KuduPredicate.newInListPredicate(column, values.stream().map(one -> toWire(fit(column, one))).toList());
    }

    public static Class<?> classOf(Type type) {
        return switch (type) {
            case BOOL -> Boolean.class;
            case INT8 -> Byte.class;
            case INT16 -> Short.class;
            case INT32 -> Integer.class;
            case INT64 -> Long.class;
            case FLOAT -> Float.class;
            case DOUBLE -> Double.class;
            case DECIMAL -> BigDecimal.class;
            case STRING, VARCHAR -> String.class;
            case BINARY -> byte[].class;
            case DATE -> LocalDate.class;
            case UNIXTIME_MICROS -> Instant.class;
        };
    }

    /** The value in the column's own class. Refuses one that does not fit, where the client would cut text short. */
    public static Object fit(ColumnSchema column, Object value) {
        try {
            if (value == null && !column.isNullable()) throw new MappingException("it cannot be NULL");
            Object cell = Values.convert(value, classOf(column.getType()));
            ColumnTypeAttributes limits = column.getTypeAttributes();
            if (cell instanceof BigDecimal number) return fitDecimal(number, limits.getPrecision(), limits.getScale());
            if (column.getType() == Type.VARCHAR && cell instanceof String text &&
                text.codePointCount(0, text.length()) > limits.getLength())
                throw Values.misfit(text, "VARCHAR(" + limits.getLength() + ")");
            if (cell instanceof LocalDate date && (date.getYear() < 1 || date.getYear() > 9999))
                throw Values.misfit(date, "DATE");
            return cell;
        } catch (MappingException misfit) {
            throw misfit.at("column '" + column.getName() + "'");
        }
    }

    public static BigDecimal fitDecimal(BigDecimal number, int precision, int scale) {
        BigDecimal bare = number.stripTrailingZeros();
        if (bare.signum() != 0 && (bare.scale() > scale || (long)bare.precision() - bare.scale() > precision - scale))
            throw Values.misfit(number, "DECIMAL(" + precision + "," + scale + ")");
        return bare.setScale(scale);
    }

    private static Object toWire(Object cell) {
        if (cell instanceof Instant instant) return Values.convert(instant, Long.class);
        return cell instanceof LocalDate date ? Integer.valueOf((int)date.toEpochDay()) : cell;
    }

    /** The client takes only java.sql.Date, whose calendar lacks ten days of 1582 and depends on the time zone. */
    private static final class ExactDate extends Date {
        private static final long serialVersionUID = 1L;
        private final LocalDate date;

        ExactDate(LocalDate date) {
            super(0);
            this.date = date;
        }

        @Override
        public LocalDate toLocalDate() {
            return date;
        }
    }
}
