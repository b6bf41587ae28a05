import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.kudu.client.AsyncKuduSession;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;

/** One tablet is offered ten times what a throttled log can take, while single rows go to another. */
final class Tenfold {
    private static final int LOG_BYTES_PER_SECOND = 1 << 20;
    private static final int CLIENTS = 32;
    private static final int BATCH_ROWS = 20;
    private static final int[] PEAK_BATCHES_IN_FLIGHT = {1, 4, 16};
    private static final long PROBE_PAUSE_MS = 25;
    private static final int WARM_UP_SECONDS = 3;

    private final List<KuduTable> tables = new ArrayList<>();
    private final AtomicLong stored = new AtomicLong();
    private final AtomicLong timedOut = new AtomicLong();
    private final AtomicReference<Throwable> failure = new AtomicReference<>();
    private long sent;

    private Tenfold() {
    }

    /** The other tablet's writer: a process of its own, which the load's garbage does not stop. Prints its times. */
    public static void main(String[] arguments) throws Exception {
        try (KuduClient client = Programs.connect(arguments[0], Cluster.TIMEOUT_MS)) {
            KuduTable table = client.openTable("other");
            KuduSession session = client.newSession();
            for (long id = 0;; id++) {
                long startMs = System.currentTimeMillis();
                long start = System.nanoTime();
                Counting.checkAccepted(session.apply(WideRows.insert(table, id)));
                System.out.println("probe " + startMs + " " + (System.nanoTime() - start));
                Thread.sleep(PROBE_PAUSE_MS);
            }
        }
    }

    static void throttle(Node node, String library) throws IOException {
        new Disks(node, library).throttle(node.data.resolve("wals"), LOG_BYTES_PER_SECOND);
    }

    static void run(Cluster cluster, double seconds) throws Exception {
        List<KuduClient> clients = new ArrayList<>();
        try (KuduClient admin = cluster.connect()) {
            KuduTable hot = WideRows.create(admin, "hot", 1);
            WideRows.create(admin, "other", 1);
            Tenfold load = new Tenfold();
            for (int i = 0; i < CLIENTS; i++) clients.add(cluster.connect());
            for (KuduClient client : clients) load.tables.add(client.openTable("hot"));
            load.measure(cluster, seconds);
            WideRows.checkCount(admin, hot, load.stored.get() * BATCH_ROWS,
                                (load.sent - load.stored.get()) * BATCH_ROWS);
        } finally {
            for (KuduClient client : clients) client.close();
        }
    }

    private void measure(Cluster cluster, double seconds) throws Exception {
        Path times = cluster.nodes.get(0).data.resolveSibling("probe.log");
        String java = ProcessHandle.current().info().command().orElseThrow();
        Process probe = Programs.launch(List.of(java, "-XX:+UseSerialGC", "-cp", System.getProperty("java.class.path"),
                                                "Tenfold", cluster.masters()),
                                        times);
        cluster.await(() -> Files.readAllLines(times).size() > 100 || !probe.isAlive() ? null : "no probe is answered");
        keepInFlight(CLIENTS, WARM_UP_SECONDS);
        long idleStartMs = System.currentTimeMillis();
        Thread.sleep((long)(seconds * 1000 / 6));
        long idleEndMs = System.currentTimeMillis();
        double peak = 0;
        for (int inFlight : PEAK_BATCHES_IN_FLIGHT) peak = Math.max(peak, keepInFlight(inFlight, seconds / 15));
        if (peak * BATCH_ROWS * WideRows.ROW_BYTES > 1.1 * LOG_BYTES_PER_SECOND)
            throw new AssertionError("the log is not throttled");

        long loadStartMs = System.currentTimeMillis();
        long sentBefore = sent;
        double rate = offer(10 * peak, seconds);
        long loadEndMs = System.currentTimeMillis();
        double offered = (sent - sentBefore) * 1000.0 / (loadEndMs - loadStartMs);
        awaitAnswers();
        if (!probe.isAlive()) throw new AssertionError("the probe failed: " + Programs.tail(Files.readString(times)));
        probe.destroyForcibly().waitFor();
        System.out.printf(Locale.ROOT,
                          "{\"work\": \"tenfold\", \"peak\": %f, \"offered\": %f, \"rate\": %f, \"idle_ms\": %f, "
                              + "\"loaded_ms\": %f}%n",
                          peak * BATCH_ROWS, offered * BATCH_ROWS, rate * BATCH_ROWS,
                          p99Ms(times, idleStartMs, idleEndMs), p99Ms(times, loadStartMs, loadEndMs));
    }

    /** These two return the batches that were acknowledged in time, per second. */
    private double keepInFlight(int count, double seconds) throws Exception {
        Semaphore room = new Semaphore(count);
        long before = stored.get();
        long start = System.nanoTime();
        while (System.nanoTime() - start < seconds * 1e9) {
            room.acquire();
            send(room::release);
        }
        double rate = (stored.get() - before) * 1e9 / (System.nanoTime() - start);
        awaitAnswers();
        return rate;
    }

    /** By the clock, whether or not earlier batches are answered. */
    private double offer(double perSecond, double seconds) throws KuduException {
        long before = stored.get();
        long start = System.nanoTime();
        for (long i = 0; System.nanoTime() - start < seconds * 1e9; i++) {
            LockSupport.parkNanos(start + (long)(i / perSecond * 1e9) - System.nanoTime());
            send(() -> {});
        }
        return (stored.get() - before) * 1e9 / (System.nanoTime() - start);
    }

    private void send(Runnable then) throws KuduException {
        AsyncKuduSession session = WideRows.batch(tables.get((int)(sent % CLIENTS)), sent * BATCH_ROWS, BATCH_ROWS);
        sent++;
        session.close().addCallback(responses -> {
            try {
                (WideRows.wasStored(responses) ? stored : timedOut).incrementAndGet();
            } catch (AssertionError error) {
                failure.set(error);
            }
            then.run();
            return null;
        });
    }

    private void awaitAnswers() throws InterruptedException {
        for (long ms = 0; stored.get() + timedOut.get() < sent && ms < WideRows.LOST_MS; ms += 10) Thread.sleep(10);
        if (failure.get() != null) throw new AssertionError(failure.get());
    }

    private static double p99Ms(Path times, long startMs, long endMs) throws IOException {
        long[] nanos = Files.readAllLines(times)
                           .stream()
                           .map(line -> line.split(" "))
                           .filter(words -> words.length == 3 && words[0].equals("probe"))
                           .filter(words -> Long.parseLong(words[1]) >= startMs && Long.parseLong(words[1]) < endMs)
                           .mapToLong(words -> Long.parseLong(words[2]))
                           .sorted()
                           .toArray();
        if (nanos.length == 0) throw new AssertionError("no write to the other tablet was answered");
        return nanos[(int)Math.ceil(nanos.length * 0.99) - 1] / 1e6;
    }
}
