import static org.apache.kudu.client.KuduPredicate.ComparisonOp.EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.GREATER_EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS_EQUAL;

import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.RowDataFormat;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.KuduTransaction;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.client.RowResultIterator;
import org.apache.kudu.client.SessionConfiguration.FlushMode;
import org.apache.kudu.util.DateUtil;

/** Usage: ServerBench kudu|nyala FOLDER LINEITEM_FILE. Prints a line of JSON for each piece of work. */
final class ServerBench {
    private static final int TABLETS = 4;
    private static final int BATCH_ROWS = 1000;
    private static final int WIDE_COLUMNS = 100;
    private static final int Q6_RUNS = 100;
    private static final int FULL_SCAN_RUNS = 8;
    private static final int WARM_UP_RUNS = 2;
    private static final double ZIPF_EXPONENT = 0.99;
    private static final int Q6_FIRST_DAY = (int)LocalDate.of(1994, 1, 1).toEpochDay();
    private static final int Q6_END_DAY = (int)LocalDate.of(1995, 1, 1).toEpochDay();

    private final Servers server;
    private final KuduClient client;
    private final int replicas;
    private final List<Lineitem> rows;
    private final Random random = new Random(1);

    private ServerBench(Servers server, KuduClient client, int replicas, List<Lineitem> rows) {
        this.server = server;
        this.client = client;
        this.replicas = replicas;
        this.rows = rows;
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[1]);
        List<Lineitem> rows = Lineitem.read(Path.of(arguments[2]));
        try (Server server = arguments[0].equals("kudu") ? Server.kudu(folder, "--log_force_fsync_all=true")
                                                         : Server.nyala(folder)) {
            Meter.reportIdle(server.start());
            new ServerBench(server, server.client(), 1, rows).run();
        }
    }

    /** In key order, after a fifth as many rows into another table have warmed the client up. */
    static void insertReplicated(Cluster cluster, List<Lineitem> rows) throws Exception {
        try (KuduClient client = cluster.connect()) {
            ServerBench bench = new ServerBench(cluster, client, 3, rows);
            bench.warmUp();
            bench.insert("insert", rows);
            cluster.checkReplicasAgree(3 * TABLETS);
        }
    }

    /** The inserts and the filtered scans, after a fifth as many rows have warmed the client and its ciphers up. */
    static void insertAndFilter(Server server, List<Lineitem> rows) throws Exception {
        ServerBench bench = new ServerBench(server, server.client(), 1, rows);
        bench.warmUp();
        KuduTable ordered = bench.insert("insert", rows);
        bench.scanQ6("q6", ordered, rows);
        bench.scanQ6("q6-updated", ordered, bench.updateOneRowInTen(ordered));
        server.client().deleteTable(ordered.getName());
        List<Lineitem> shuffled = new ArrayList<>(rows);
        Collections.shuffle(shuffled, bench.random);
        bench.insert("insert-random", shuffled);
    }

    /** All the rows in one transaction. */
    static void insertInTransaction(Server server, List<Lineitem> rows) throws Exception {
        ServerBench bench = new ServerBench(server, server.client(), 1, rows);
        bench.warmUp();
        server.client().newTransaction().commit(); // Kudu makes its table of transactions for the first.
        KuduTable table = bench.create("transaction", Lineitem.schema(0));
        Meter.settle(server);
        try (KuduTransaction transaction = server.client().newTransaction()) {
            Meter meter = write(server, transaction.newKuduSession(), rows.size(), i -> filled(table.newInsert(), rows.get(i)));
            transaction.commit();
            meter.reportWrites("transaction", rows.size());
        }
        bench.checkTable(table, ServerBench::fingerprint, fingerprint(rows));
    }

    private void warmUp() throws KuduException {
        KuduTable table = create("warm-up", Lineitem.schema(0));
        write(rows.size() / 5, i -> filled(table.newInsert(), rows.get(i)));
        client.deleteTable(table.getName());
    }

    private void run() throws Exception {
        readByKey(); // First, since its load is not measured and warms the client up.

        KuduTable ordered = insert("insert", rows);
        repeatScan("columnar", FULL_SCAN_RUNS, ordered, List.of(), null, ServerBench::fingerprint, fingerprint(rows));
        scanQ6("q6", ordered, rows);
        scanQ6("q6-updated", ordered, updateOneRowInTen(ordered));
        client.deleteTable(ordered.getName());

        List<Lineitem> shuffled = new ArrayList<>(rows);
        Collections.shuffle(shuffled, random);
        KuduTable unordered = insert("insert-random", shuffled);
        upsertZipfian(unordered, shuffled);
        client.deleteTable(unordered.getName());

        updateOneColumn();
    }

    private KuduTable insert(String work, List<Lineitem> source) throws Exception {
        KuduTable table = create(work, Lineitem.schema(0));
        Meter.settle(server);
        write(source.size(), i -> filled(table.newInsert(), source.get(i))).reportWrites(work, source.size());
        checkTable(table, ServerBench::fingerprint, fingerprint(source));
        return table;
    }

    /** `stored` is in random order, so the popular keys are spread over the table. */
    private void upsertZipfian(KuduTable table, List<Lineitem> stored) throws Exception {
        double[] shares = new double[stored.size()];
        Arrays.setAll(shares, rank -> Math.pow(rank + 1, -ZIPF_EXPONENT));
        Arrays.parallelPrefix(shares, Double::sum);
        List<Lineitem> model = new ArrayList<>(stored);
        List<Lineitem> upserts = new ArrayList<>();
        for (Lineitem values : rows) {
            int found = Arrays.binarySearch(shares, random.nextDouble() * shares[shares.length - 1]);
            int rank = found < 0 ? -found - 1 : found;
            model.set(rank, values.withKeyOf(stored.get(rank)));
            upserts.add(model.get(rank));
        }
        write(upserts.size(), i -> filled(table.newUpsert(), upserts.get(i))).reportWrites("upsert", upserts.size());
        checkTable(table, ServerBench::fingerprint, fingerprint(model));
    }

    private void updateOneColumn() throws Exception {
        List<ColumnSchema> columns = new ArrayList<>();
        var key = new ColumnSchema.ColumnSchemaBuilder("id", Type.INT64).key(true);
        columns.add(key.encoding(ColumnSchema.Encoding.PLAIN_ENCODING).build());
        for (int i = 1; i <= WIDE_COLUMNS; i++) {
            columns.add(new ColumnSchema.ColumnSchemaBuilder("c" + i, Type.INT64).build());
        }
        KuduTable table = create("wide", new Schema(columns));
        long[][] model = new long[rows.size() / 5][];
        write(model.length, id -> {
            model[id] = random.longs(columns.size(), 0, 1_000_000).toArray();
            model[id][0] = id;
            Operation insert = table.newInsert();
            for (int i = 0; i < columns.size(); i++) insert.getRow().addLong(i, model[id][i]);
            return insert;
        });
        Meter.settle(server);
        int updates = rows.size() / 2;
        int column = WIDE_COLUMNS / 2;
        Meter meter = write(updates, i -> {
            long[] row = model[random.nextInt(model.length)];
            row[column] = random.nextInt(1_000_000);
            Operation update = table.newUpdate();
            update.getRow().addLong(0, row[0]);
            update.getRow().addLong(column, row[column]);
            return update;
        });
        meter.reportWrites("update", updates);
        checkTable(table,
                   row
                   -> IntStream.range(0, columns.size()).mapToLong(row::getLong).reduce(1, Meter::mix),
                   Arrays.stream(model).mapToLong(row -> Arrays.stream(row).reduce(1, Meter::mix)).sum());
    }

    private void readByKey() throws Exception {
        KuduTable table = create("read", Lineitem.schema(8192));
        write(rows.size(), i -> filled(table.newInsert(), rows.get(i)));
        Meter.settle(server);
        int reads = rows.size() / 100;
        readRandomKeys(table, reads / 2);
        readRandomKeys(table, reads).reportReads("read", reads);
        client.deleteTable(table.getName());
    }

    private Meter readRandomKeys(KuduTable table, int reads) throws KuduException {
        Meter meter = new Meter(server);
        for (int read = 0; read < reads; read++) {
            Lineitem row = rows.get(random.nextInt(rows.size()));
            var builder = client.newScannerBuilder(table);
            for (int i = 0; i < Lineitem.KEY_COLUMNS; i++) builder.addPredicate(is(table, i, EQUAL, row.numbers()[i]));
            check("a read by key", sum(builder.build(), ServerBench::fingerprint, meter), row.fingerprint());
        }
        return meter;
    }

    private List<Lineitem> updateOneRowInTen(KuduTable table) throws KuduException {
        List<Lineitem> model = new ArrayList<>(rows);
        int[] chosen = IntStream.range(0, rows.size()).filter(i -> random.nextInt(10) == 0).toArray();
        write(chosen.length, i -> {
            Lineitem row = rows.get(chosen[i]).withNextDiscount();
            model.set(chosen[i], row);
            Operation update = table.newUpdate();
            for (int column : new int[] {0, 1, Lineitem.DISCOUNT}) row.fill(update.getRow(), column);
            return update;
        });
        return model;
    }

    private void scanQ6(String work, KuduTable table, List<Lineitem> model) throws KuduException {
        List<KuduPredicate> predicates =
            List.of(is(table, Lineitem.SHIP_DATE, GREATER_EQUAL, DateUtil.epochDaysToSqlDate(Q6_FIRST_DAY)),
                    is(table, Lineitem.SHIP_DATE, LESS, DateUtil.epochDaysToSqlDate(Q6_END_DAY)),
                    is(table, Lineitem.DISCOUNT, GREATER_EQUAL, new BigDecimal("0.05")),
                    is(table, Lineitem.DISCOUNT, LESS_EQUAL, new BigDecimal("0.07")),
                    is(table, Lineitem.QUANTITY, LESS, new BigDecimal("24.00")));
        long revenue = 0;
        for (Lineitem row : model) {
            long day = row.numbers()[Lineitem.SHIP_DATE];
            long discount = row.numbers()[Lineitem.DISCOUNT];
            boolean matches = day >= Q6_FIRST_DAY && day < Q6_END_DAY && discount >= 5 && discount <= 7;
            if (matches && row.numbers()[Lineitem.QUANTITY] < 2400) revenue += row.numbers()[Lineitem.PRICE] * discount;
        }
        repeatScan(work, Q6_RUNS, table, predicates, List.of(Lineitem.PRICE, Lineitem.DISCOUNT),
                   row -> Lineitem.hundredths(row.getDecimal(0)) * Lineitem.hundredths(row.getDecimal(1)), revenue);
    }

    /** A null projection is every column. */
    private void repeatScan(String work, int runs, KuduTable table, List<KuduPredicate> predicates,
                            List<Integer> projection, ToLongFunction<RowResult> term, long wanted)
        throws KuduException {
        Meter meter = new Meter(server);
        for (int run = -WARM_UP_RUNS; run < runs; run++) {
            if (run == 0) meter = new Meter(server);
            var builder = client.newScannerBuilder(table).setProjectedColumnIndexes(projection);
            predicates.forEach(builder::addPredicate);
            KuduScanner scanner = builder.build();
            scanner.setRowDataFormat(RowDataFormat.COLUMNAR);
            check(work, sum(scanner, term, meter), wanted);
        }
        meter.reportReads(work, runs);
    }

    private KuduTable create(String name, Schema schema) throws KuduException {
        List<String> hashed = List.of(schema.getColumnByIndex(0).getName());
        var options = new CreateTableOptions().addHashPartitions(hashed, TABLETS).setNumReplicas(replicas);
        return client.createTable(name, schema, options);
    }

    private Meter write(int count, IntFunction<Operation> operation) throws KuduException {
        return write(server, client, count, operation);
    }

    static Meter write(Servers server, KuduClient client, int count, IntFunction<Operation> operation)
        throws KuduException {
        return write(server, client.newSession(), count, operation);
    }

    private static Meter write(Servers server, KuduSession session, int count, IntFunction<Operation> operation)
        throws KuduException {
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setMutationBufferSpace(BATCH_ROWS);
        Meter meter = new Meter(server);
        for (int first = 0; first < count; first += BATCH_ROWS) {
            for (int i = first; i < Math.min(count, first + BATCH_ROWS); i++) session.apply(operation.apply(i));
            long start = System.nanoTime();
            List<OperationResponse> responses = session.flush();
            meter.waited(System.nanoTime() - start);
            for (OperationResponse response : responses) {
                if (response.hasRowError()) throw new AssertionError(response.getRowError());
            }
        }
        session.close();
        return meter;
    }

    static long sum(KuduScanner scanner, ToLongFunction<RowResult> term, Meter meter) throws KuduException {
        long sum = 0;
        long waited = 0;
        while (scanner.hasMoreRows()) {
            long start = System.nanoTime();
            RowResultIterator batch = scanner.nextRows();
            waited += System.nanoTime() - start;
            for (RowResult row : batch) sum += term.applyAsLong(row);
        }
        meter.waited(waited);
        return sum;
    }

    private void checkTable(KuduTable table, ToLongFunction<RowResult> term, long wanted) throws KuduException {
        check(table.getName(), sum(client.newScannerBuilder(table).build(), term, new Meter(server)), wanted);
    }

    private static void check(String what, long got, long wanted) {
        if (got != wanted) throw new AssertionError(what + ": the rows sum to " + got + " instead of " + wanted);
    }

    private static KuduPredicate is(KuduTable table, int column, KuduPredicate.ComparisonOp op, Object value) {
        return KuduPredicate.newComparisonPredicate(table.getSchema().getColumnByIndex(column), op, value);
    }

    static Operation filled(Operation operation, Lineitem row) {
        row.fill(operation.getRow());
        return operation;
    }

    private static long fingerprint(RowResult row) {
        return Lineitem.of(row).fingerprint();
    }

    private static long fingerprint(List<Lineitem> all) {
        return all.stream().mapToLong(Lineitem::fingerprint).sum();
    }
}
