import java.io.BufferedReader;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.util.DateUtil;
import org.apache.kudu.util.DecimalUtil;

/** A row of TPC-H's lineitem. Decimals are held as hundredths, and dates as days since 1970. */
record Lineitem(long[] numbers, String[] texts) {
    private static final List<String> NAMES =
        List.of("l_orderkey", "l_linenumber", "l_partkey", "l_suppkey", "l_quantity", "l_extendedprice", "l_discount",
                "l_tax", "l_shipdate", "l_commitdate", "l_receiptdate", "l_returnflag", "l_linestatus",
                "l_shipinstruct", "l_shipmode", "l_comment");
    static final int KEY_COLUMNS = 2;
    static final int QUANTITY = 4;
    static final int PRICE = 5;
    static final int DISCOUNT = 6;
    static final int SHIP_DATE = 8;
    private static final int NUMBERS = 11;

    static Type type(int column) {
        if (column == 1) return Type.INT32;
        if (column < QUANTITY) return Type.INT64;
        if (column < SHIP_DATE) return Type.DECIMAL;
        return column < NUMBERS ? Type.DATE : Type.STRING;
    }

    /** A block size of 0 is the server's default. */
    static Schema schema(int blockBytes) {
        List<ColumnSchema> columns = new ArrayList<>();
        for (int i = 0; i < NAMES.size(); i++) {
            var column = new ColumnSchema.ColumnSchemaBuilder(NAMES.get(i), type(i));
            if (type(i) == Type.DECIMAL) column.typeAttributes(DecimalUtil.typeAttributes(15, 2));
            columns.add(column.key(i < KEY_COLUMNS).desiredBlockSize(blockBytes).build());
        }
        return new Schema(columns);
    }

    /** The file has the columns in the order above, between bars. */
    static List<Lineitem> read(Path file) throws IOException {
        try (BufferedReader reader = Files.newBufferedReader(file)) {
            return reader.lines().map(line -> parse(line.split("\\|"))).toList();
        }
    }

    private static Lineitem parse(String[] fields) {
        long[] numbers = new long[NUMBERS];
        Arrays.setAll(numbers, i -> switch (type(i)) {
            case DECIMAL -> hundredths(new BigDecimal(fields[i]));
            case DATE -> LocalDate.parse(fields[i]).toEpochDay();
            default -> Long.parseLong(fields[i]);
        });
        for (int i = NUMBERS; i < fields.length - 1; i++) fields[i] = fields[i].intern();
        return new Lineitem(numbers, Arrays.copyOfRange(fields, NUMBERS, fields.length));
    }

    static Lineitem of(RowResult row) {
        long[] numbers = new long[NUMBERS];
        Arrays.setAll(numbers, i -> switch (type(i)) {
            case DECIMAL -> hundredths(row.getDecimal(i));
            case INT64 -> row.getLong(i);
            default -> row.getInt(i);
        });
        String[] texts = new String[NAMES.size() - NUMBERS];
        Arrays.setAll(texts, i -> row.getString(NUMBERS + i));
        return new Lineitem(numbers, texts);
    }

    static long hundredths(BigDecimal value) {
        return value.movePointRight(2).longValueExact();
    }

    void fill(PartialRow row) {
        for (int i = 0; i < NAMES.size(); i++) fill(row, i);
    }

    void fill(PartialRow row, int i) {
        switch (type(i)) {
            case INT32 -> row.addInt(i, (int)numbers[i]);
            case INT64 -> row.addLong(i, numbers[i]);
            case DECIMAL -> row.addDecimal(i, BigDecimal.valueOf(numbers[i], 2));
            case DATE -> row.addDate(i, DateUtil.epochDaysToSqlDate((int)numbers[i]));
            default -> row.addString(i, texts[i - NUMBERS]);
        }
    }

    Lineitem withKeyOf(Lineitem other) {
        long[] changed = numbers.clone();
        System.arraycopy(other.numbers, 0, changed, 0, KEY_COLUMNS);
        return new Lineitem(changed, texts);
    }

    Lineitem withNextDiscount() {
        long[] changed = numbers.clone();
        changed[DISCOUNT] = (changed[DISCOUNT] + 1) % 11;
        return new Lineitem(changed, texts);
    }

    long fingerprint() {
        long hash = Arrays.hashCode(texts);
        for (long number : numbers) hash = Meter.mix(hash, number);
        return hash;
    }
}
