import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.client.AbstractKuduScannerBuilder;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.AsyncKuduScanner.RowDataFormat;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduPredicate.ComparisonOp;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.PartialRow;

/**
 * One seed's table on one server. Each step draws all its choices from the generator it is given, so two sides that
 * have agreed so far make the same calls. It returns lines that must be the same on both.
 */
final class Side {
    private final KuduClient client;
    private final long seed;
    private final Schemas schemas;
    private final int keyCount;
    private final boolean hasNaN;
    private final List<Long> times = new ArrayList<>(); // This server's time after each batch.
    private KuduTable table;
    private KuduTable staleTable; // As it was before the last change.
    private boolean lostLastColumn;
    private int firstDiffBatch; // Nyala forgets updates of dropped columns, so diff scans begin after the last drop.

    /** What the current step has chosen, for the report of a disagreement. */
    final List<String> choices = new ArrayList<>();

    Side(KuduClient client, long seed) {
        this.client = client;
        this.seed = seed;
        Random random = Differential.generator(seed, -1);
        schemas = new Schemas(random.nextLong());
        keyCount = Values.pick(random, 30, 300, 3000);
        hasNaN = Values.oneIn(random, 4);
    }

    boolean hasTable() {
        return table != null;
    }

    List<String> create(Random random) throws Exception {
        staleTable = table = schemas.create(client, "seed" + seed);
        return describe(random);
    }

    List<String> describe(Random random) throws Exception {
        table = client.openTable(table.getName());
        return Schemas.describe(client, table);
    }

    List<String> drop(Random random) throws Exception {
        client.deleteTable(table.getName());
        return List.of("exists: " + client.tableExists(table.getName()));
    }

    List<String> alter(Random random) throws Exception {
        AlterTableOptions options = new AlterTableOptions();
        do choices.add(schemas.addStep(random, table.getSchema(), options));
        while (Values.oneIn(random, 4));
        try {
            client.alterTable(table.getName(), options);
        } catch (KuduException error) {
            if (choices.stream().noneMatch(this::hasOpenErrorCode)) throw error;
            return List.of("refused: with a code that may differ");
        }
        staleTable = table;
        List<String> definition = describe(random);
        Schema before = staleTable.getSchema();
        lostLastColumn |= !table.getSchema().hasColumn(before.getColumnByIndex(before.getColumnCount() - 1).getName());
        if (choices.stream().anyMatch(step -> step.startsWith("drop ("))) firstDiffBatch = Math.max(times.size() - 1, 0);
        return definition;
    }

    /** Kudu takes range steps after all others, and has two codes for a missing range if some have their own hashes. */
    private boolean hasOpenErrorCode(String step) {
        boolean drops = step.startsWith("drop range");
        if (choices.size() > 1) return drops || step.startsWith("add range");
        return drops && schemas.hasOwnHashes;
    }

    List<String> write(Random random) throws Exception {
        KuduTable target = Values.oneIn(random, 10) ? staleTable : table;
        if (target != table) choices.add("with the schema before the last change");
        List<Operation> operations = new ArrayList<>();
        for (int i = 1 + random.nextInt(keyCount / 2); i > 0; i--) operations.add(operation(random, target));
        List<String> lines = new ArrayList<>(Calls.write(client, operations));
        for (int i = 0; i < lines.size(); i++) {
            Operation operation = operations.get(i);
            lines.set(i, lines.get(i) + ": " + operation.getClass().getSimpleName() + " " + operation.getRow());
        }
        if (client.hasLastPropagatedTimestamp()) times.add(Calls.now(client));
        return lines;
    }

    private Operation operation(Random random, KuduTable target) {
        int kind = random.nextInt(12);
        Operation operation = switch (kind) {
            case 0, 1, 2 -> target.newInsert();
            case 3 -> target.newInsertIgnore();
            case 4, 5 -> target.newUpsert();
            case 6 -> target.newUpsertIgnore();
            case 7, 8 -> target.newUpdate();
            case 9 -> target.newUpdateIgnore();
            case 10 -> target.newDelete();
            default -> target.newDeleteIgnore();
        };
        boolean inserts = kind <= 3;
        boolean mayInsert = kind <= 6;
        boolean deletes = kind >= 10;
        PartialRow row = operation.getRow();
        setKey(random, row, !inserts);
        for (ColumnSchema column : target.getSchema().getColumns()) {
            boolean required = mayInsert && !column.isNullable() && column.getDefaultValue() == null;
            int percent = deletes ? 1 : required ? 98 : column.isImmutable() && !inserts ? 15 : 60;
            // A row refused for a missing cell moves Kudu's auto-incrementing counter, and not Nyala's.
            if (mayInsert && !column.isNullable() && target.getSchema().hasAutoIncrementingColumn()) percent = 100;
            if (column.isKey() || random.nextInt(100) >= percent) continue;
            if (column.isNullable() && Values.oneIn(random, 5)) row.setNull(column.getName());
            else row.addObject(column.getName(), cell(random, column));
        }
        return operation;
    }

    private Object cell(Random random, ColumnSchema column) {
        if (hasNaN && Values.isReal(column) && Values.oneIn(random, 8)) return Values.real(column, Double.NaN);
        return Values.random(random, column);
    }

    /** One of the table's few keys, so that operations meet each other's rows. */
    private void setKey(Random random, PartialRow row, boolean withCounter) {
        Random key = Differential.generator(seed, -2 - random.nextInt(keyCount));
        for (ColumnSchema column : row.getSchema().getPrimaryKeyColumns()) {
            if (!column.isAutoIncrementing()) row.addObject(column.getName(), Values.random(key, column));
            else if (withCounter) row.addLong(column.getName(), 1 + random.nextInt(8));
        }
    }

    List<String> scanAll(Random random) throws Exception {
        return Calls.rows(table, client.newScannerBuilder(table).setFaultTolerant(true).build());
    }

    List<String> scan(Random random) throws Exception {
        var builder = client.newScannerBuilder(table);
        narrow(random, builder, table.getSchema().getColumns());
        boolean ordered = chooseMode(random, builder);
        boolean limited = Values.oneIn(random, 5);
        if (limited) builder.limit(note("limit", 1 + random.nextInt(keyCount / 4)));
        List<String> rows = read(random, builder.build());
        if (ordered) return rows;
        return limited ? List.of(rows.size() + " rows") : Calls.sorted(rows); // Which rows fill a limit is open.
    }

    List<String> scanDifference(Random random) throws Exception {
        // Kudu gives is_deleted the id of a dropped last column, and then applies that column's updates to it.
        if (times.isEmpty() || lostLastColumn) return List.of();
        int count = times.size() - firstDiffBatch;
        int end = note("to batch", firstDiffBatch + Math.max(random.nextInt(count), random.nextInt(count)));
        int start = note("from batch", firstDiffBatch + random.nextInt(Math.max(end - firstDiffBatch, 1)));
        var builder = client.newScannerBuilder(table).diffScan(times.get(start), times.get(end));
        narrow(random, builder,
               table.getSchema().getPrimaryKeyColumns()); // A deleted row has no other cells to test.
        return read(random, builder.build());
    }

    List<String> scanTokens(Random random) throws Exception {
        var builder = client.newScanTokenBuilder(table).includeTableMetadata(random.nextBoolean());
        narrow(random, builder, table.getSchema().getColumns());
        chooseMode(random, builder);
        if (random.nextBoolean()) builder.setSplitSizeBytes(note("split size", Values.pick(random, 1, 1000, 100000)));
        List<String> rows = new ArrayList<>();
        for (KuduScanToken token : builder.build()) {
            rows.addAll(Calls.rows(table, KuduScanToken.deserializeIntoScanner(token.serialize(), client)));
        }
        return Calls.sorted(rows);
    }

    private List<String> read(Random random, KuduScanner scanner) throws Exception {
        scanner.setRowDataFormat(note("format", Values.pick(random, RowDataFormat.values())));
        return Calls.rows(table, scanner);
    }

    /** Returns whether the rows come in key order. */
    private boolean chooseMode(Random random, AbstractKuduScannerBuilder<?, ?> builder) {
        ReadMode mode = note("mode", Values.pick(random, ReadMode.values()));
        builder.readMode(mode);
        if (mode != ReadMode.READ_AT_SNAPSHOT) return false;
        if (!times.isEmpty() && random.nextBoolean()) {
            builder.snapshotTimestampRaw(times.get(note("as of batch", random.nextInt(times.size()))));
        }
        boolean ordered = note("fault-tolerant", !Values.oneIn(random, 3));
        builder.setFaultTolerant(ordered);
        return ordered;
    }

    private void narrow(Random random, AbstractKuduScannerBuilder<?, ?> builder, List<ColumnSchema> filtered) {
        Schema schema = table.getSchema();
        if (random.nextBoolean()) {
            List<String> names = new ArrayList<>(schema.getColumns().stream().map(ColumnSchema::getName).toList());
            Collections.shuffle(names, random);
            builder.setProjectedColumnNames(note("columns", names.subList(0, random.nextInt(names.size() + 1))));
        }
        for (int i = Values.pick(random, 0, 1, 1, 1, 2, 3); i > 0; i--) {
            KuduPredicate predicate = predicate(random, Values.pickFrom(random, filtered));
            builder.addPredicate(note("where", predicate));
        }
        if (Values.oneIn(random, 5)) builder.lowerBound(note("from", keyBound(random)));
        if (Values.oneIn(random, 5)) builder.exclusiveUpperBound(note("before", keyBound(random)));
        if (random.nextBoolean()) builder.batchSizeBytes(note("batch size", Values.pick(random, 1, 500, 20000)));
    }

    private PartialRow keyBound(Random random) {
        PartialRow row = table.getSchema().newPartialRow();
        setKey(random, row, true);
        return row;
    }

    private KuduPredicate predicate(Random random, ColumnSchema column) {
        int kind = random.nextInt(8);
        if (kind == 0) return KuduPredicate.newIsNotNullPredicate(column);
        if (kind == 1 && column.isNullable()) return KuduPredicate.newIsNullPredicate(column);
        if (hasNaN && Values.isReal(column)) {
            // Kudu's NaN equals everything, so avoid equality, and bounds that a client or server could turn
            // into it.
            ComparisonOp op = Values.pick(random, ComparisonOp.LESS, ComparisonOp.GREATER);
            return KuduPredicate.newComparisonPredicate(column, op, Values.real(column, random.nextInt(-4, 4) + 0.5));
        }
        if (kind <= 3) {
            List<Object> values =
                Stream.generate(() -> Values.random(random, column)).limit(random.nextInt(9)).toList();
            return KuduPredicate.newInListPredicate(column, values);
        }
        ComparisonOp op = Values.pick(random, ComparisonOp.values());
        return KuduPredicate.newComparisonPredicate(column, op, Values.random(random, column));
    }

    private <T> T note(String what, T choice) {
        choices.add(what + " " + choice);
        return choice;
    }
}
