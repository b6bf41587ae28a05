import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.ReplicaSelection;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.client.Status;

/**
 * Stock clients that write single rows of a small table and read all of it at snapshots. They share the highest
 * timestamp that any has seen, as Kudu's clients must to be ordered in real time. New clients keep taking over, since
 * an old one waits for a stopped server and would never meet its successor.
 */
final class Workload {
    static final int TABLETS = 3;
    private static final long CLIENT_INTERVAL_MS = 500;
    private static final long CLIENT_LIFE_MS = 2000;
    private static final int PAUSE_MAX_MS = 4;
    private static final int FINAL_REPEATS = 100;
    private static final Map<String, Function<KuduTable, Operation>> WRITES =
        Map.of("insert", KuduTable::newInsert, "upsert", KuduTable::newUpsert, "update", KuduTable::newUpdate, "delete",
               KuduTable::newDelete);
    private static final List<String> MIX = List.of("insert", "insert", "upsert", "update", "update", "delete");

    private record Snapshot(long timestamp, long[] rows) {
    }

    final History history = new History();
    final AtomicInteger failedReads = new AtomicInteger();
    private final Cluster cluster;
    private final String name;
    private final AtomicLong latest = new AtomicLong(1);
    private final AtomicLong lastValue = new AtomicLong();
    private final List<Snapshot> snapshots = new CopyOnWriteArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Future<Integer> starter;
    private volatile boolean isStopping;

    Workload(Cluster cluster, String name, long seed) throws KuduException {
        this.cluster = cluster;
        this.name = name;
        try (KuduClient client = cluster.connect()) {
            Schema schema = new Schema(List.of(new ColumnSchema.ColumnSchemaBuilder("k", Type.INT32).key(true).build(),
                                               new ColumnSchema.ColumnSchemaBuilder("v", Type.INT64).build()));
            var options = new CreateTableOptions().setRangePartitionColumns(List.of("k")).setNumReplicas(3);
            for (int tablet = 1; tablet < TABLETS; tablet++) {
                var split = schema.newPartialRow();
                split.addInt(0, tablet * History.KEYS / TABLETS);
                options.addSplitRow(split);
            }
            client.createTable(name, schema, options);
        }
        starter = threads.submit(() -> startClients(new Random(seed)));
    }

    private int startClients(Random seeds) throws InterruptedException, ExecutionException {
        List<Future<?>> clients = new ArrayList<>();
        for (; !isStopping; Thread.sleep(CLIENT_INTERVAL_MS)) {
            int number = clients.size();
            Random random = new Random(seeds.nextLong());
            clients.add(threads.submit(() -> {
                try (KuduClient client = cluster.connect()) {
                    new Actor(client, number, random).act();
                }
                return null;
            }));
        }
        for (Future<?> client : clients) client.get();
        return clients.size();
    }

    /** With all servers up: ends the clients, adds a last read, and reads earlier snapshots again. */
    void finish(Random random) throws InterruptedException, ExecutionException, KuduException {
        isStopping = true;
        int clientCount = starter.get();
        threads.shutdown();
        try (KuduClient client = cluster.connect()) {
            Actor actor = new Actor(client, clientCount, random);
            actor.read(true);
            for (int i = 0; i < FINAL_REPEATS; i++) actor.readAgain();
        }
    }

    private final class Actor {
        private final KuduClient client;
        private final int number;
        private final Random random;
        private final KuduTable table;
        private final KuduSession session;

        Actor(KuduClient client, int number, Random random) throws KuduException {
            this.client = client;
            this.number = number;
            this.random = random;
            table = client.openTable(name);
            session = client.newSession();
        }

        void act() throws InterruptedException {
            long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(CLIENT_LIFE_MS);
            for (; System.nanoTime() < end && !isStopping; Thread.sleep(random.nextInt(PAUSE_MAX_MS))) {
                int choice = random.nextInt(10);
                try {
                    if (choice < 7) write();
                    else if (choice < 9) read(choice == 7);
                    else readAgain();
                } catch (KuduException failure) {
                    failedReads.incrementAndGet();
                }
            }
        }

        private long begin() {
            long start = history.now();
            client.updateLastPropagatedTimestamp(latest.get());
            return start;
        }

        private long end() {
            latest.accumulateAndGet(client.getLastPropagatedTimestamp(), Math::max);
            return history.now();
        }

        private void write() {
            String kind = MIX.get(random.nextInt(MIX.size()));
            int key = random.nextInt(History.KEYS);
            long value = lastValue.incrementAndGet();
            Operation operation = WRITES.get(kind).apply(table);
            operation.getRow().addInt(0, key);
            if (!kind.equals("delete")) operation.getRow().addLong(1, value);
            long start = begin();
            String outcome = outcomeOf(operation);
            history.add(new History.Operation(number, kind, key, value, outcome, new long[0], start, end()));
        }

        private String outcomeOf(Operation operation) {
            try {
                OperationResponse response = session.apply(operation);
                if (!response.hasRowError()) return "done";
                Status status = response.getRowError().getErrorStatus();
                return status.isAlreadyPresent() || status.isNotFound() ? "refused" : "unknown";
            } catch (KuduException failure) {
                return "unknown";
            }
        }

        /** At a timestamp that is then remembered, or else at the one that the first server chooses. */
        void read(boolean namesTimestamp) throws KuduException {
            long start = begin();
            long timestamp = client.getLastPropagatedTimestamp() + 1;
            boolean isNamed = namesTimestamp && timestamp > 2;
            long[] rows = scan(isNamed ? timestamp : 0);
            history.add(new History.Operation(number, "read", 0, 0, "done", rows, start, end()));
            if (isNamed) snapshots.add(new Snapshot(timestamp, rows));
        }

        void readAgain() throws KuduException {
            if (snapshots.isEmpty()) return;
            Snapshot earlier = snapshots.get(random.nextInt(snapshots.size()));
            long[] rows = scan(earlier.timestamp);
            if (Arrays.equals(rows, earlier.rows)) return;
            throw new AssertionError("the snapshot at " + earlier.timestamp + " of " + name + " gave " +
                                     Arrays.toString(earlier.rows) + ", and later " + Arrays.toString(rows));
        }

        /** The closest replica is on a server that the client picks at random, and so mostly a follower. */
        private long[] scan(long timestamp) throws KuduException {
            var builder = client.newScannerBuilder(table).readMode(ReadMode.READ_AT_SNAPSHOT);
            builder.replicaSelection(random.nextInt(3) == 0 ? ReplicaSelection.LEADER_ONLY
                                                            : ReplicaSelection.CLOSEST_REPLICA);
            if (timestamp != 0) builder.snapshotTimestampRaw(timestamp);
            long[] rows = new long[History.KEYS];
            for (KuduScanner scanner = builder.build(); scanner.hasMoreRows();) {
                for (RowResult row : scanner.nextRows()) {
                    if (rows[row.getInt(0)] != 0) throw new AssertionError("a scan repeated " + row.rowToString());
                    rows[row.getInt(0)] = row.getLong(1);
                }
            }
            return rows;
        }
    }
}
