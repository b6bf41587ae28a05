import com.stumbleupon.async.TimeoutException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;
import org.apache.kudu.client.AsyncKuduSession;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduTable;

/** Many clients write large batches to one tablet of three replicas, while each follower in turn is stopped. */
final class Bursts {
    private static final int CLIENTS = 32;
    private static final int BATCH_ROWS = 774;
    private static final long STOP_MS = 3000;

    private final AtomicLong timeouts = new AtomicLong();
    private final AtomicLong longestNanos = new AtomicLong();
    private volatile boolean isOver;

    private Bursts() {
    }

    static void run(Cluster cluster, boolean isKudu, int rounds) throws Exception {
        List<KuduClient> clients = new ArrayList<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        try (KuduClient admin = cluster.connect()) {
            KuduTable table = WideRows.create(admin, "bursts", 3);
            cluster.awaitHealth();
            List<Node> followers = new ArrayList<>(cluster.tabletServers());
            followers.remove(cluster.leaderOf(table.getName()));
            List<KuduTable> tables = new ArrayList<>();
            for (int i = 0; i < CLIENTS; i++) clients.add(cluster.connect());
            for (KuduClient client : clients) tables.add(client.openTable(table.getName()));
            long termsBefore = cluster.sumOfTerms();

            Bursts bursts = new Bursts();
            long start = System.nanoTime();
            List<Future<Long>> writers = new ArrayList<>();
            for (int i = 0; i < CLIENTS; i++) {
                int number = i;
                writers.add(threads.submit(() -> bursts.write(tables.get(number), number)));
            }
            bursts.stopInTurn(followers, rounds);
            LongSummaryStatistics batches = new LongSummaryStatistics();
            for (Future<Long> writer : writers) batches.accept(writer.get());
            double rate = batches.getSum() * BATCH_ROWS / ((System.nanoTime() - start) / 1e9);

            cluster.awaitHealth();
            long elections = (cluster.sumOfTerms() - termsBefore + 2) / 3;
            long rejections = 0;
            long peakKib = 0;
            for (Node node : followers) rejections += isKudu ? kuduRejections(node) : nyalaRejections(node);
            for (Node node : cluster.tabletServers()) peakKib = Math.max(peakKib, peakKib(node));
            WideRows.checkCount(admin, table, batches.getSum() * BATCH_ROWS, bursts.timeouts.get() * BATCH_ROWS);
            System.out.printf(Locale.ROOT,
                              "{\"work\": \"bursts\", \"timeouts\": %d, \"rejections\": %d, \"elections\": %d, "
                                  + "\"slowest\": %d, \"fastest\": %d, \"rate\": %f, \"longest\": %f, \"kib\": %d}%n",
                              bursts.timeouts.get(), rejections, elections, batches.getMin(), batches.getMax(), rate,
                              bursts.longestNanos.get() / 1e9, peakKib);
        } finally {
            threads.shutdownNow();
            for (KuduClient client : clients) client.close();
        }
    }

    /** The second is stopped the moment that the first goes on, so nothing commits until the first has caught up. */
    private void stopInTurn(List<Node> followers, int rounds) throws IOException, InterruptedException {
        for (int round = 0; round < rounds; round++) {
            Thread.sleep(STOP_MS);
            for (Node follower : followers) {
                follower.signal("STOP");
                Thread.sleep(STOP_MS);
                follower.signal("CONT");
            }
        }
        Thread.sleep(STOP_MS);
        isOver = true;
    }

    /** Returns how many batches were stored. */
    private long write(KuduTable table, int number) throws Exception {
        long stored = 0;
        for (long id = (long)number << 40; !isOver; id += BATCH_ROWS) {
            AsyncKuduSession batch = WideRows.batch(table, id, BATCH_ROWS);
            long start = System.nanoTime();
            if (store(batch)) stored++;
            else timeouts.incrementAndGet();
            longestNanos.accumulateAndGet(System.nanoTime() - start, Math::max);
        }
        return stored;
    }

    private static boolean store(AsyncKuduSession batch) throws Exception {
        try {
            return WideRows.wasStored(batch.close().join(WideRows.LOST_MS));
        } catch (TimeoutException lost) {
            return false;
        }
    }

    private static long sum(String pattern, String text) {
        return Pattern.compile(pattern).matcher(text).results().mapToLong(n -> Long.parseLong(n.group(1))).sum();
    }

    private static String logOf(Node node) throws IOException {
        return new String(Files.readAllBytes(node.log));
    }

    private static long kuduRejections(Node follower) throws IOException {
        long port = sum("Webserver started at http://[\\d.]+:(\\d+)", logOf(follower));
        URI page = URI.create("http://" + Programs.HOST + ":" + port + "/metrics?compact=1&metrics=memory_pressure");
        try (InputStream metrics = page.toURL().openStream()) {
            return sum("\"(?:follower|transaction)_memory_pressure_rejections\",\"value\":(\\d+)",
                       new String(metrics.readAllBytes()));
        }
    }

    /** Wherever a follower turns entries away, it logs a warning. */
    private static long nyalaRejections(Node follower) throws IOException {
        String refusals = "refused a (message|packet)|dropped entries|no memory is left for packets";
        return Pattern.compile(refusals).matcher(logOf(follower)).results().count();
    }

    private static long peakKib(Node node) throws IOException {
        return sum("VmHWM:\\s*(\\d+)", Files.readString(Path.of("/proc/" + node.handle().pid() + "/status")));
    }
}
