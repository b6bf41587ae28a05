import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.StringJoiner;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Type;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.util.DateUtil;

/** Random cells, drawn so that equal values and the edges of each type are common, and cells as exact text. */
final class Values {
    private static final List<String> PIECES = List.of("", "a", "b", "ab", "\0", "\1", "z", "é", "語", "😀", " ");
    private static final List<Double> REALS =
        List.of(-0.0, 0.0, Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY, Double.MIN_VALUE, Double.MAX_VALUE,
                -Double.MAX_VALUE, (double)Float.MAX_VALUE, (double)Float.MIN_VALUE);

    private Values() {
    }

    @SafeVarargs
    static <T> T pick(Random random, T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    static <T> T pickFrom(Random random, List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    static boolean oneIn(Random random, int times) {
        return random.nextInt(times) == 0;
    }

    static boolean isReal(ColumnSchema column) {
        return column.getType() == Type.FLOAT || column.getType() == Type.DOUBLE;
    }

    static Object real(ColumnSchema column, double value) {
        if (column.getType() == Type.FLOAT) return (float)value;
        return value;
    }

    /** Never NULL or NaN. */
    static Object random(Random random, ColumnSchema column) {
        return switch (column.getType()) {
            case BOOL -> random.nextBoolean();
            case INT8 -> (byte)integer(random, Byte.MIN_VALUE, Byte.MAX_VALUE);
            case INT16 -> (short)integer(random, Short.MIN_VALUE, Short.MAX_VALUE);
            case INT32 -> (int)integer(random, Integer.MIN_VALUE, Integer.MAX_VALUE);
            case INT64, UNIXTIME_MICROS -> integer(random, Long.MIN_VALUE, Long.MAX_VALUE);
            case DATE -> date(random);
            case FLOAT, DOUBLE -> real(column, fraction(random));
            case DECIMAL -> decimal(random, column);
            case STRING -> string(random, Integer.MAX_VALUE);
            case VARCHAR -> string(random, column.getTypeAttributes().getLength());
            case BINARY -> binary(random);
        };
    }

    private static long integer(Random random, long min, long max) {
        return switch (random.nextInt(8)) {
            case 0 -> pick(random, min, min + 1, max - 1, max);
            case 1, 2 -> random.nextLong(min, max);
            default -> random.nextInt(-10, 20);
        };
    }

    private static java.sql.Date date(Random random) {
        return DateUtil.epochDaysToSqlDate((int)integer(random, DateUtil.MIN_DATE_VALUE, DateUtil.MAX_DATE_VALUE));
    }

    private static double fraction(Random random) {
        return oneIn(random, 4) ? pickFrom(random, REALS) : random.nextInt(-40, 40) / 10.0;
    }

    private static BigDecimal decimal(Random random, ColumnSchema column) {
        BigInteger limit = BigInteger.TEN.pow(column.getTypeAttributes().getPrecision());
        BigInteger digits = switch (random.nextInt(8)) {
            case 0 -> limit.subtract(BigInteger.ONE);
            case 1, 2 -> new BigInteger(128, random).mod(limit);
            default -> BigInteger.valueOf(random.nextInt(10));
        };
        return new BigDecimal(random.nextBoolean() ? digits : digits.negate(), column.getTypeAttributes().getScale());
    }

    private static String string(Random random, int charactersMax) {
        StringBuilder text = new StringBuilder();
        int pieces = oneIn(random, 10) ? random.nextInt(200) : random.nextInt(4);
        for (int i = 0; i < pieces; i++) text.append(pickFrom(random, PIECES));
        int[] kept = text.codePoints().limit(charactersMax).toArray();
        return new String(kept, 0, kept.length);
    }

    private static byte[] binary(Random random) {
        byte[] bytes = new byte[oneIn(random, 10) ? random.nextInt(40) : random.nextInt(4)];
        for (int i = 0; i < bytes.length; i++) bytes[i] = (byte)(int)pick(random, 0, 1, 0x7f, 0x80, 0xff);
        return bytes;
    }

    /** The order of two key cells of one column. */
    static int compare(Object left, Object right) {
        if (left instanceof byte[] bytes) return Arrays.compareUnsigned(bytes, (byte[])right);
        if (left instanceof String text) {
            return compare(text.getBytes(StandardCharsets.UTF_8), ((String)right).getBytes(StandardCharsets.UTF_8));
        }
        if (left instanceof BigDecimal decimal) return decimal.compareTo((BigDecimal)right);
        if (left instanceof java.sql.Date date) return date.compareTo((java.sql.Date)right);
        return Long.compare(((Number)left).longValue(), ((Number)right).longValue());
    }

    static String text(Object value) {
        if (value instanceof byte[] bytes) return "x" + HexFormat.of().formatHex(bytes);
        return value == null ? "NULL" : value.toString().replace("\0", "\\0").replace("\1", "\\1");
    }

    static String cell(RowResult row, int column) {
        if (row.isNull(column)) return "NULL";
        return text(switch (row.getColumnType(column)) {
            case UNIXTIME_MICROS -> row.getLong(column);
            case DATE -> row.getInt(column);
            default -> row.getObject(column);
        });
    }

    /** Of a row that a diff scan reports as deleted, only the key is defined. */
    static String row(RowResult row, List<String> keys) {
        boolean deleted = row.hasIsDeleted() && row.isDeleted();
        StringJoiner cells = new StringJoiner(",", deleted ? "deleted(" : "(", ")");
        for (int i = 0; i < row.getColumnProjection().getColumnCount() - (row.hasIsDeleted() ? 1 : 0); i++) {
            if (!deleted || keys.contains(row.getColumnProjection().getColumnByIndex(i).getName())) {
                cells.add(cell(row, i));
            }
        }
        return cells.toString();
    }
}
