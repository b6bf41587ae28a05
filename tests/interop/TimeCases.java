import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.util.HybridTimeUtil;

/** The cases about the passing of time, each on a server of its own. */
final class TimeCases {
    private static final int SCANNER_LIFETIME_MS = 1500;
    private static final int SLOW_ROWS = 200_000;
    private static final int BATCH_ROWS = 10_000;
    private static final String LIBFAKETIME = "/usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1";

    private TimeCases() {
    }

    private static List<String> ids(int first, int end) {
        return IntStream.range(first, end).mapToObj(id -> "(" + id + ")").toList();
    }

    private static void insert(Table table, int first, int end) throws KuduException {
        table.write(IntStream.range(first, end).mapToObj(id -> table.insert(id)).toList());
    }

    static void slowReaders(Path folder) throws Exception {
        try (Server server = Server.nyala(folder, "--scanner_ttl_ms=" + SCANNER_LIFETIME_MS).start()) {
            Table table = new Table(server.client(), "slow", Table.key("id", Type.INT32));
            for (int first = 0; first < SLOW_ROWS; first += BATCH_ROWS) insert(table, first, first + BATCH_ROWS);
            readSlowly(table);
            server.compact();
            readSlowly(table);
            server.restart();
            readSlowly(table);
        }
    }

    private static void readSlowly(Table table) throws Exception {
        KuduScanner plain = table.scanner().batchSizeBytes(16384).build();
        KuduScanner tolerant = table.scanner().batchSizeBytes(16384).setFaultTolerant(true).build();
        KuduScanner keptAlive = table.scanner().batchSizeBytes(16384).build();
        firstBatch(plain);
        List<String> tolerantRows = firstBatch(tolerant);
        List<String> keptRows = firstBatch(keptAlive);
        for (int pause = 0; pause < 15; pause++) {
            Thread.sleep(SCANNER_LIFETIME_MS / 10);
            keptAlive.keepAlive();
        }
        keptRows.addAll(Calls.rows(table.handle(), keptAlive));
        tolerantRows.addAll(Calls.rows(table.handle(), tolerant));
        Table.expect(tolerantRows, ids(0, SLOW_ROWS));
        Table.expect(Calls.sorted(keptRows), Calls.sorted(tolerantRows));
        try {
            plain.nextRows();
        } catch (KuduException expired) {
            if (expired.getStatus().isNotFound()) return;
            throw expired;
        }
        throw new AssertionError("a scanner outlived its lifetime");
    }

    private static List<String> firstBatch(KuduScanner scanner) throws KuduException {
        List<String> rows = new ArrayList<>();
        for (RowResult row : scanner.nextRows()) rows.add(Values.row(row, List.of()));
        return rows;
    }

    static void clockJump(Path folder) throws Exception {
        try (Server server = Server.nyala(folder)) {
            Path offset = folder.resolve("offset");
            shiftClock(offset, "+0");
            server.environment.put("LD_PRELOAD", LIBFAKETIME);
            server.environment.put("FAKETIME_TIMESTAMP_FILE", offset.toString());
            server.environment.put("FAKETIME_NO_CACHE", "1");
            server.environment.put("FAKETIME_DONT_FAKE_MONOTONIC", "1");
            Table table = new Table(server.start().client(), "clock", Table.key("id", Type.INT32));
            List<Long> times = new ArrayList<>();
            for (String shift : List.of("+0", "+1h", "+0")) {
                shiftClock(offset, shift);
                insert(table, times.size() * 10, times.size() * 10 + 10);
                times.add(Calls.now(server.client()));
            }
            long jumpMicros = HybridTimeUtil.HTTimestampToPhysicalAndLogical(times.get(1) - times.get(0))[0];
            if (jumpMicros < TimeUnit.HOURS.toMicros(1)) throw new AssertionError("the server's clock did not jump");
            checkHistory(table, new Feed(server.client(), "clock"), times);
            server.killAndRestart();
            insert(table, 30, 40);
            times.add(Calls.now(server.client()));
            checkHistory(table, new Feed(server.client(), "clock"), times);
            server.compact();
            checkHistory(table, new Feed(server.client(), "clock"), times);
            server.restart();
            checkHistory(table, new Feed(server.client(), "clock"), times);
        }
    }

    private static void shiftClock(Path offset, String shift) throws IOException {
        Path next = Files.writeString(offset.resolveSibling("offset.new"), shift + "\n");
        Files.move(next, offset, StandardCopyOption.ATOMIC_MOVE);
    }

    /** Each time follows ten more rows, so commit order is write order, with no gap between the differences. */
    private static void checkHistory(Table table, Feed feed, List<Long> times) throws KuduException {
        Table.expect(table.rows(), ids(0, times.size() * 10));
        for (int i = 0; i < times.size(); i++) {
            long time = times.get(i);
            Table.expect(table.rows(scan -> scan.readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampRaw(time)),
                         ids(0, i * 10 + 10));
            if (i == 0) continue;
            long previous = times.get(i - 1);
            Table.expect(table.rows(scan -> scan.diffScan(previous, time)), ids(i * 10, i * 10 + 10));
            Table.expect(feed.since(previous), ids(i * 10, times.size() * 10).stream().map(row -> "+" + row).toList());
        }
    }
}
