import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.kudu.client.AsyncKuduSession;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.PartialRow;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** What tablets cost that hold a few rows and do nothing, with a replica on every tablet server. */
final class SmallTablets {
    private static final int TABLE_TABLETS = 50; // Kudu creates at most 60 at once for each server.
    private static final int TABLET_ROWS = 10;
    private static final long IDLE_MS = 10_000;
    private static final long PROBE_MS = 100;
    private static final long RESTART_MAX_S = 900;

    private final Cluster cluster;
    private final KuduClient client;
    private final List<KuduTable> tables = new ArrayList<>();

    private SmallTablets(Cluster cluster, KuduClient client) {
        this.cluster = cluster;
        this.client = client;
    }

    static void run(Cluster cluster, int tablets, boolean measuresIdleness) throws Exception {
        try (KuduClient client = cluster.connect()) {
            SmallTablets work = new SmallTablets(cluster, client);
            long start = System.nanoTime();
            while (work.tables.size() * TABLE_TABLETS < tablets) work.addTable();
            work.report("create", start, Meter.totalCpuSeconds(cluster));
            if (measuresIdleness) work.measureIdleness();
            work.measureRestart();
        }
    }

    private static PartialRow firstKeyOf(int tablet) {
        PartialRow row = Counting.SCHEMA.newPartialRow();
        row.addLong(0, (long)tablet * TABLET_ROWS);
        return row;
    }

    /** Each tablet gets all its rows but the last, which is for after the restart. */
    private void addTable() throws KuduException {
        var options = new CreateTableOptions().setRangePartitionColumns(Counting.KEY);
        for (int tablet = 1; tablet < TABLE_TABLETS; tablet++) options.addSplitRow(firstKeyOf(tablet));
        options.setNumReplicas(cluster.tabletServers().size());
        KuduTable table = client.createTable("small_" + tables.size(), Counting.SCHEMA, options);
        tables.add(table);
        KuduSession session = client.newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        for (long id : keys(false)) session.apply(Counting.filled(table.newInsert(), id));
        session.close().forEach(Counting::checkAccepted);
    }

    private static List<Long> keys(boolean areLast) {
        LongStream all = LongStream.range(0, TABLE_TABLETS * TABLET_ROWS);
        return all.filter(id -> (id % TABLET_ROWS == TABLET_ROWS - 1) == areLast).boxed().toList();
    }

    /** Memory, disk and CPU are those of the tablet server that uses most. */
    private void measureIdleness() throws IOException, InterruptedException {
        Meter.flushAll(cluster);
        List<Node> servers = cluster.tabletServers();
        double[] cpuBefore = servers.stream().mapToDouble(node -> Meter.cpuSeconds(node.handle())).toArray();
        long start = System.nanoTime();
        Thread.sleep(IDLE_MS);
        double seconds = (System.nanoTime() - start) / 1e9;
        double cores = 0;
        for (int i = 0; i < servers.size(); i++)
            cores = Math.max(cores, (Meter.cpuSeconds(servers.get(i).handle()) - cpuBefore[i]) / seconds);
        long memoryKib = 0;
        long diskKib = 0;
        for (Node node : servers) {
            memoryKib = Math.max(memoryKib, Meter.figure(node.handle(), "status", "VmRSS:"));
            String usage = Programs.output("du", "-sk", node.data.toString());
            diskKib = Math.max(diskKib, Long.parseLong(usage.split("\\s")[0]));
        }
        System.out.printf(Locale.ROOT, "{\"work\": \"idle\", \"kib\": %d, \"disk_kib\": %d, \"cores\": %f}%n",
                          memoryKib, diskKib, cores);
    }

    private void measureRestart() throws IOException, InterruptedException {
        for (Node node : cluster.tabletServers()) node.kill();
        long start = System.nanoTime();
        for (Node node : cluster.tabletServers()) node.start();
        for (KuduTable table : tables) writeToEveryTablet(table, start + RESTART_MAX_S * 1_000_000_000);
        report("restart", start,
               cluster.tabletServers().stream().map(Node::handle).mapToDouble(Meter::cpuSeconds).sum());
        for (KuduTable table : tables) Counting.check(client, table, TABLE_TABLETS * TABLET_ROWS);
    }

    private void report(String work, long start, double cpuSeconds) {
        System.out.printf(Locale.ROOT, "{\"work\": \"%s\", \"tablets\": %d, \"seconds\": %f, \"cpu\": %f}%n", work,
                          tables.size() * TABLE_TABLETS, (System.nanoTime() - start) / 1e9, cpuSeconds);
    }

    /**
     * The client's pauses double with each retry, and would hide when a server is back. So while nothing is answered
     * one row is sent afresh now and then, and all that are left once an answer comes.
     */
    private void writeToEveryTablet(KuduTable table, long deadline) throws IOException, InterruptedException {
        Set<Long> waiting = new ConcurrentSkipListSet<>(keys(true));
        CountDownLatch left = new CountDownLatch(waiting.size());
        AsyncKuduSession session = table.getAsyncClient().newSession();
        Consumer<Long> send = id -> {
            try {
                session.apply(Counting.filled(table.newUpsert(), id)).addCallback(response -> {
                    if (!response.hasRowError() && waiting.remove(id)) left.countDown();
                    return response;
                });
            } catch (KuduException failure) {
                throw new UncheckedIOException(failure);
            }
        };
        waiting.forEach(send);
        boolean wasStalled = false;
        for (long before = TABLE_TABLETS; !left.await(PROBE_MS, TimeUnit.MILLISECONDS);) {
            cluster.checkAlive();
            if (System.nanoTime() > deadline) throw new IOException(table.getName() + " does not take " + waiting);
            boolean isStalled = left.getCount() == before;
            before = left.getCount();
            if (isStalled) waiting.stream().findFirst().ifPresent(send);
            else if (wasStalled) waiting.forEach(send);
            wasStalled = isStalled;
        }
    }
}
