import static org.apache.kudu.client.KuduPredicate.ComparisonOp.GREATER_EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduPredicate;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.RowResult;

/**
 * Usage: ChangesBench kudu|nyala FOLDER LINEITEM_FILE catch-up|recent. Prints a line of JSON for each piece of work.
 */
final class ChangesBench {
    private static final int TABLETS = 4;
    private static final int WARM_UP_RUNS = 2;
    private static final int CATCH_UP_RUNS = 10;
    private static final int RECENT_RUNS = 500;
    private static final int RECENT_CHANGES = 1000;
    private static final int EARLIER_CHANGES = 50 * RECENT_CHANGES;
    private static final int BEFORE = 1;
    private static final int AFTER = 2;

    /** The fingerprints of the rows as they were before the changes of a window, and after them. */
    private record Window(long start, long end, Set<Long> before, Set<Long> after) {
    }

    private final Server server;
    private final KuduClient client;
    private final List<Lineitem> rows;
    private final int copies;
    private final KuduTable table;
    private final Random random = new Random(1);
    private final Set<Integer> changed = new HashSet<>();

    /** Loads and flushes a table of that many copies of the rows. */
    private ChangesBench(Server server, List<Lineitem> rows, int copies) throws Exception {
        this.server = server;
        this.rows = rows;
        this.copies = copies;
        client = server.client();
        var options = new CreateTableOptions().addHashPartitions(List.of("l_orderkey"), TABLETS).setNumReplicas(1);
        table = client.createTable("copies" + copies, Lineitem.schema(0), options);
        ServerBench.write(server, client, rows.size() * copies, i -> ServerBench.filled(table.newInsert(), row(i)));
        Meter.settle(server);
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[1]);
        List<Lineitem> rows = Lineitem.read(Path.of(arguments[2]));
        boolean isKudu = arguments[0].equals("kudu");
        try (Server server = isKudu ? Server.kudu(folder, "--log_force_fsync_all=true") : Server.nyala(folder)) {
            server.start();
            if (arguments[3].equals("catch-up")) {
                new ChangesBench(server, rows, 1).catchUp(isKudu);
            } else {
                for (int copies : new int[] {1, 10}) new ChangesBench(server, rows, copies).readRecent();
            }
        }
    }

    private void catchUp(boolean isKudu) throws Exception {
        Window window = change(rows.size() / 10, false);
        for (String work : List.of("fresh", "flushed")) {
            if (work.equals("flushed")) Meter.settle(server);
            if (isKudu) repeatDiffScan(work, window);
            else repeatFeed(work, window, CATCH_UP_RUNS);
        }
    }

    private void readRecent() throws Exception {
        change(Math.min(EARLIER_CHANGES, rows.size() / 4), true);
        Window window = change(RECENT_CHANGES, true);
        repeatFeed("fresh-" + copies, window, RECENT_RUNS);
        server.compact();
        Meter.settle(server);
        repeatFeed("merged-" + copies, window, RECENT_RUNS);
        client.deleteTable(table.getName());
    }

    private Lineitem row(int index) {
        Lineitem row = rows.get(index % rows.size());
        long[] numbers = row.numbers().clone();
        numbers[0] += index / rows.size() * rows.get(rows.size() - 1).numbers()[0];
        return new Lineitem(numbers, row.texts());
    }

    /** Gives random rows, none of them changed before, a new discount. If `mixed`, every other is upserted whole. */
    private Window change(int count, boolean mixed) throws KuduException {
        long start = client.getLastPropagatedTimestamp() + 1;
        Set<Long> before = new HashSet<>();
        Set<Long> after = new HashSet<>();
        ServerBench.write(server, client, count, i -> {
            int index = random.ints(0, rows.size() * copies).filter(changed::add).findFirst().orElseThrow();
            Lineitem row = row(index).withNextDiscount();
            before.add(row(index).fingerprint());
            after.add(row.fingerprint());
            if (mixed && i % 2 == 0) return ServerBench.filled(table.newUpsert(), row);
            Operation update = table.newUpdate();
            for (int column : new int[] {0, 1, Lineitem.DISCOUNT}) row.fill(update.getRow(), column);
            return update;
        });
        return new Window(start, client.getLastPropagatedTimestamp() + 1, before, after);
    }

    /** Kudu may give unchanged rows too, which are not held against it. */
    private void repeatDiffScan(String work, Window window) throws KuduException {
        Meter meter = new Meter(server);
        for (int run = -WARM_UP_RUNS; run < CATCH_UP_RUNS; run++) {
            if (run == 0) meter = new Meter(server);
            KuduScanner scanner = client.newScannerBuilder(table).diffScan(window.start, window.end).build();
            long found = ServerBench.sum(scanner, row -> window.after.contains(fingerprint(row)) ? 1 : 0, meter);
            if (found != window.after.size()) throw new AssertionError(work + ": " + found + " changed rows");
        }
        meter.reportReads(work, CATCH_UP_RUNS);
    }

    private void repeatFeed(String work, Window window, int runs) throws KuduException {
        KuduTable feed = client.openTable(table.getName() + "$changes");
        var time = feed.getSchema().getColumn("_ts");
        List<String> names = new ArrayList<>();
        table.getSchema().getColumns().forEach(column -> names.add(column.getName()));
        names.addAll(List.of("_ts", "_op"));
        long wanted = window.after.stream().mapToLong(row -> Meter.mix(row, AFTER)).sum() +
                      window.before.stream().mapToLong(row -> Meter.mix(row, BEFORE)).sum();
        Meter meter = new Meter(server);
        for (int run = -WARM_UP_RUNS; run < runs; run++) {
            if (run == 0) meter = new Meter(server);
            var builder = client.newScannerBuilder(feed).setProjectedColumnNames(names).setFaultTolerant(true);
            builder.readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampRaw(window.end);
            builder.addPredicate(KuduPredicate.newComparisonPredicate(time, GREATER_EQUAL, window.start));
            builder.addPredicate(KuduPredicate.newComparisonPredicate(time, LESS, window.end));
            long found =
                ServerBench.sum(builder.build(), row -> Meter.mix(fingerprint(row), row.getByte("_op")), meter);
            if (found != wanted) throw new AssertionError(work + ": the changes are not those that were made");
        }
        meter.reportReads(work, runs);
    }

    private static long fingerprint(RowResult row) {
        return Lineitem.of(row).fingerprint();
    }
}
