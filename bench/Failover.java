import java.util.Collections;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** How soon a dead leader is replaced, and whether live ones are replaced too when the servers are busy. */
final class Failover {
    private static final long STEADY_MS = 1000;
    private static final int LOAD_TABLETS = 12;
    private static final int LOAD_WRITERS = 8;
    private static final int BATCH_ROWS = 1000;

    private final Cluster cluster;
    private final KuduClient client;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final AtomicLong nextId = new AtomicLong();

    private Failover(Cluster cluster, KuduClient client) {
        this.cluster = cluster;
        this.client = client;
    }

    static void run(Cluster cluster, int kills, double loadSeconds) throws Exception {
        try (KuduClient client = cluster.connect()) {
            Failover failover = new Failover(cluster, client);
            try {
                failover.measureGaps(kills);
                failover.countElections(loadSeconds);
            } finally {
                failover.threads.shutdownNow();
            }
        }
    }

    private void measureGaps(int kills) throws Exception {
        var options = new CreateTableOptions().setRangePartitionColumns(Counting.KEY).setNumReplicas(3);
        KuduTable table = client.createTable("gaps", Counting.SCHEMA, options);
        for (int kill = 0; kill < kills; kill++) {
            cluster.start();
            System.out.printf(Locale.ROOT, "{\"work\": \"gap-%d\", \"seconds\": %f}%n", kill, longestGap(table));
        }
        cluster.start();
        Counting.check(client, table, nextId.getAndSet(0));
        client.deleteTable(table.getName());
    }

    /** Single rows are written from before the kill until a while after the first that was sent later is answered. */
    private double longestGap(KuduTable table) throws Exception {
        KuduSession session = client.newSession();
        Counting.checkAccepted(session.apply(Counting.filled(table.newInsert(), nextId.getAndIncrement())));
        Future<Void> killer = threads.submit(() -> {
            Thread.sleep(STEADY_MS);
            cluster.leaderOf(table.getName()).kill();
            return null;
        });
        long longest = 0;
        long end = Long.MAX_VALUE;
        for (long last = System.nanoTime(); last < end;) {
            boolean isAfterKill = killer.isDone();
            Counting.checkAccepted(session.apply(Counting.filled(table.newInsert(), nextId.getAndIncrement())));
            long now = System.nanoTime();
            longest = Math.max(longest, now - last);
            last = now;
            if (isAfterKill) end = Math.min(end, now + STEADY_MS * 1_000_000 / 2);
        }
        killer.get();
        return longest / 1e9;
    }

    private void countElections(double seconds) throws Exception {
        var options = new CreateTableOptions().addHashPartitions(Counting.KEY, LOAD_TABLETS).setNumReplicas(3);
        KuduTable table = client.createTable("load", Counting.SCHEMA, options);
        cluster.awaitHealth();
        long termsBefore = cluster.sumOfTerms();
        long start = System.nanoTime();
        Callable<Void> writer = () -> insertUntil(table, start + (long)(seconds * 1e9));
        for (Future<Void> result : threads.invokeAll(Collections.nCopies(LOAD_WRITERS, writer))) result.get();
        double rate = nextId.get() / ((System.nanoTime() - start) / 1e9);
        cluster.awaitHealth();
        long elections = (cluster.sumOfTerms() - termsBefore + 2) / 3;
        Counting.check(client, table, nextId.get());
        System.out.printf(Locale.ROOT, "{\"work\": \"load\", \"elections\": %d, \"rate\": %f}%n", elections, rate);
    }

    private Void insertUntil(KuduTable table, long end) throws KuduException {
        KuduSession session = client.newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setMutationBufferSpace(BATCH_ROWS);
        while (System.nanoTime() < end) {
            long first = nextId.getAndAdd(BATCH_ROWS);
            for (long id = first; id < first + BATCH_ROWS; id++) session.apply(Counting.filled(table.newInsert(), id));
            session.flush().forEach(Counting::checkAccepted);
        }
        return null;
    }
}
