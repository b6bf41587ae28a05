import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.ColumnSchema.CompressionAlgorithm;
import org.apache.kudu.ColumnSchema.Encoding;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.Partition;
import org.apache.kudu.client.RangePartitionBound;
import org.apache.kudu.client.RangePartitionWithCustomHashSchema;
import org.apache.kudu.util.CharUtil;
import org.apache.kudu.util.DecimalUtil;

/** Random tables and random changes to them, some of which a server must refuse. */
final class Schemas {
    private static final List<Type> KEY_TYPES =
        List.of(Type.INT8, Type.INT16, Type.INT32, Type.INT64, Type.UNIXTIME_MICROS, Type.DATE, Type.DECIMAL,
                Type.STRING, Type.VARCHAR, Type.BINARY);
    private static final int NAMES = 16; // Few, so that names clash and are used again.
    private static final String HISTORY_AGE = "kudu.table.history_max_age_sec";

    private final Random random;
    private final Schema schema;
    private final List<String> rangeColumns;
    private final List<Object> cuts; // Values of the first range column, rising. Null at an end is unbounded.
    private final Map<String, Object> tail = new TreeMap<>(); // What every bound gives the other range columns.
    private int hashDimensions;
    boolean hasOwnHashes; // Some range has been asked for with a hash schema of its own.

    /** One seed is one table. */
    Schemas(long seed) {
        random = new Random(seed);
        schema = randomSchema(random);
        List<String> keys = shuffledKeys(random);
        rangeColumns = keys.subList(0, Values.oneIn(random, 4) ? 0 : random.nextInt(keys.size()) + 1);
        TreeSet<Object> values = new TreeSet<>(Values::compare);
        while (!rangeColumns.isEmpty() && values.size() < 3) {
            values.add(Values.random(random, schema.getColumn(rangeColumns.get(0))));
        }
        cuts = new ArrayList<>(values);
        cuts.add(0, null);
        cuts.add(null);
        for (String name : rangeColumns.stream().skip(1).toList()) {
            if (Values.oneIn(random, 3)) tail.put(name, Values.random(random, schema.getColumn(name)));
        }
    }

    /**
     * Whether Kudu finds the key after a bound, as exclusive lower and inclusive upper bounds need. It fails on an unset
     * TIMESTAMP, and cuts the successor of a full VARCHAR back to the value itself.
     */
    private boolean kuduFindsSuccessors() {
        return rangeColumns.stream()
            .map(name -> schema.getColumn(name).getType())
            .noneMatch(type -> type == Type.UNIXTIME_MICROS || type == Type.VARCHAR);
    }

    /** If such a range has a bound that ends in an empty string, Kudu describes it in a way that its client refuses. */
    private boolean kuduDescribesOwnHashes() {
        String last = rangeColumns.get(rangeColumns.size() - 1);
        if (rangeColumns.size() == 1 || schema.getColumn(last).getType().isFixedSize()) return true;
        return tail.containsKey(last) && !isEmpty(tail.get(last));
    }

    private static boolean isEmpty(Object value) {
        return value instanceof byte[] bytes ? bytes.length == 0 : "".equals(value);
    }

    private static Schema randomSchema(Random random) {
        List<ColumnSchema> columns = new ArrayList<>();
        boolean unique = !Values.oneIn(random, 5);
        for (int i = random.nextInt(3); i >= 0; i--) {
            ColumnSchemaBuilder key = typed(random, "k" + i, Values.pickFrom(random, KEY_TYPES));
            columns.add((unique ? key.key(true) : key.nonUniqueKey(true)).build());
        }
        for (int i = random.nextInt(NAMES - 4); i > 0; i--) columns.add(valueColumn(random, "c" + i));
        return new Schema(columns);
    }

    private static ColumnSchemaBuilder typed(Random random, String name, Type type) {
        ColumnSchemaBuilder column = new ColumnSchemaBuilder(name, type);
        if (type == Type.DECIMAL) {
            int precision = Values.pick(random, 1, 9, 10, 18, 19, 38);
            column.typeAttributes(DecimalUtil.typeAttributes(precision, random.nextInt(precision + 1)));
        }
        if (type == Type.VARCHAR) column.typeAttributes(CharUtil.typeAttributes(Values.pick(random, 1, 5, 65535)));
        if (Values.oneIn(random, 4)) column.encoding(Encoding.PLAIN_ENCODING);
        if (Values.oneIn(random, 6)) column.compressionAlgorithm(CompressionAlgorithm.LZ4);
        if (Values.oneIn(random, 6)) column.comment("about " + name).desiredBlockSize(8192);
        return column;
    }

    private static ColumnSchema valueColumn(Random random, String name) {
        ColumnSchemaBuilder column = typed(random, name, Values.pick(random, Type.values()));
        if (Values.oneIn(random, 3)) column.defaultValue(Values.random(random, column.build()));
        return column.nullable(!Values.oneIn(random, 4)).immutable(Values.oneIn(random, 10)).build();
    }

    private List<String> shuffledKeys(Random random) {
        List<String> keys = new ArrayList<>();
        for (ColumnSchema key : schema.getPrimaryKeyColumns()) {
            if (!key.isAutoIncrementing()) keys.add(key.getName());
        }
        Collections.shuffle(keys, random);
        return keys;
    }

    KuduTable create(KuduClient client, String name) throws Exception {
        CreateTableOptions options = new CreateTableOptions().setRangePartitionColumns(rangeColumns);
        List<String> keys = shuffledKeys(random);
        for (int wanted = random.nextInt(3); hashDimensions < wanted && !keys.isEmpty(); hashDimensions++) {
            List<String> hashed = keys.subList(0, random.nextInt(keys.size()) + 1);
            options.addHashPartitions(hashed, random.nextInt(2, 4), Values.pick(random, 0, 42, -1));
            keys = keys.subList(hashed.size(), keys.size());
        }
        if (!rangeColumns.isEmpty()) addRanges(options);
        if (random.nextBoolean()) options.setComment("seeded").setOwner("someone");
        return client.createTable(name, schema, options);
    }

    private void addRanges(CreateTableOptions options) {
        if (Values.oneIn(random, 3)) {
            PartialRow split = bound(schema, 2);
            for (String name : rangeColumns.subList(1, rangeColumns.size())) {
                if (random.nextBoolean()) split.addObject(name, Values.random(random, schema.getColumn(name)));
            }
            options.addSplitRow(split);
            return;
        }
        // In a new table with range-specific hash schemas, Kudu mishandles all but the usual kinds of bound.
        boolean withOwnHashes = random.nextBoolean() && hashDimensions > 0 && kuduDescribesOwnHashes();
        boolean flipped = !withOwnHashes && flipsBounds(random);
        for (int range = 0; range < cuts.size() - 1; range++) {
            if (Values.oneIn(random, 5)) continue;
            if (withOwnHashes && random.nextBoolean()) options.addRangePartition(customRange(random, schema, range, false));
            else options.addRangePartition(bound(schema, range), bound(schema, range + 1), lower(flipped), upper(flipped));
        }
    }

    private boolean flipsBounds(Random random) {
        return !rangeColumns.isEmpty() && Values.oneIn(random, 3) && kuduFindsSuccessors();
    }

    private static RangePartitionBound lower(boolean flipped) {
        return flipped ? RangePartitionBound.EXCLUSIVE_BOUND : RangePartitionBound.INCLUSIVE_BOUND;
    }

    private static RangePartitionBound upper(boolean flipped) {
        return lower(!flipped);
    }

    private RangePartitionWithCustomHashSchema customRange(Random random, Schema current, int range,
                                                           boolean flipped) {
        hasOwnHashes = true;
        var custom =
            new RangePartitionWithCustomHashSchema(bound(current, range), bound(current, range + 1), lower(flipped), upper(flipped));
        List<String> keys = shuffledKeys(random);
        // An empty bound makes ranges overlap, and of two faults a server may report either.
        boolean hasEmptyCut = cuts.stream().anyMatch(Schemas::isEmpty);
        for (String key : keys.subList(0, Values.oneIn(random, 10) && !hasEmptyCut ? 1 : hashDimensions)) {
            // Never the table's own seed: Kudu would list the range as special all the same, and Nyala would not.
            custom.addHashPartitions(List.of(key), random.nextInt(2, 4), 1 + random.nextInt(3));
        }
        return custom;
    }

    private PartialRow bound(Schema current, int cut) {
        PartialRow row = current.newPartialRow();
        if (cuts.get(cut) == null) return row;
        row.addObject(rangeColumns.get(0), cuts.get(cut));
        tail.forEach(row::addObject);
        return row;
    }

    /** Adds one step to `options`, and says what it is. */
    String addStep(Random random, Schema current, AlterTableOptions options) {
        ColumnSchema column = Values.pickFrom(random, current.getColumns());
        String name = column.getName();
        String drawn = "c" + random.nextInt(NAMES);
        // Kudu refuses to rename a column to its own name, where Nyala does nothing.
        String otherName = drawn.equals(column.isKey() ? "c1" : name) ? "other" : drawn;
        String step = Values.pick(random, "add", "add", "add", "drop", "drop", "rename", "default", "no default",
                                  "immutable", "encoding", "comment", "add range", "drop range", "table");
        // Nyala refuses all range steps on a table without range columns; Kudu takes it to have one unbounded range.
        if (rangeColumns.isEmpty() && step.endsWith("range")) step = "table";
        int range = random.nextInt(cuts.size() - 1);
        boolean flipped = flipsBounds(random);
        switch (step) {
            case "add" -> options.addColumn(valueColumn(random, otherName));
            case "drop" -> options.dropColumn(name);
            case "rename" -> options.renameColumn(column.isKey() ? "c1" : name, otherName);
            case "default" -> options.changeDefault(name, Values.random(random, column));
            case "no default" -> options.removeDefault(name);
            case "immutable" -> options.changeImmutable(name, random.nextBoolean());
            case "encoding" -> options.changeEncoding(name, Values.pick(random, Encoding.AUTO_ENCODING, Encoding.RLE,
                Encoding.PLAIN_ENCODING, Encoding.DICT_ENCODING, Encoding.BIT_SHUFFLE, Encoding.PREFIX_ENCODING));
            case "comment" -> options.changeComment(name, otherName);
            case "add range" -> {
                if (random.nextBoolean() && hashDimensions > 0 && kuduDescribesOwnHashes()) {
                    options.addRangePartition(customRange(random, current, range, flipped));
                } else {
                    options.addRangePartition(bound(current, range), bound(current, range + 1), lower(flipped), upper(flipped));
                }
            }
            case "drop range" -> options.dropRangePartition(bound(current, range), bound(current, range + 1), lower(flipped), upper(flipped));
            default -> options.setComment(otherName).alterExtraConfigs(Map.of(HISTORY_AGE, "9000"));
        }
        return step + " (" + name + ", " + otherName + ", range " + range + (flipped ? ", flipped)" : ")");
    }

    /** All that a client can learn of the table's definition. */
    static List<String> describe(KuduClient client, KuduTable table) throws Exception {
        List<String> lines = new ArrayList<>();
        for (ColumnSchema column : table.getSchema().getColumns()) {
            lines.add(
                String.format("%s key=%b unique=%b nullable=%b immutable=%b auto=%b default=%s %s %s %d '%s'", column,
                              column.isKey(), column.isKeyUnique(), column.isNullable(), column.isImmutable(),
                              column.isAutoIncrementing(), Values.text(column.getDefaultValue()), column.getEncoding(),
                              column.getCompressionAlgorithm(), column.getDesiredBlockSize(), column.getComment()));
        }
        lines.add(String.format("owner %s, comment '%s', %d replica, %s", table.getOwner(), table.getComment(),
                                table.getNumReplicas(), new TreeMap<>(table.getExtraConfig())));
        for (KuduScanToken token : client.newScanTokenBuilder(table).build()) {
            Partition partition = token.getTablet().getPartition();
            lines.add("tablet " + partition + " " + partition.getHashBuckets());
        }
        return lines;
    }
}
