import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.PartialRow;

/**
 * Usage: DiskBench kudu|nyala FOLDER spread|fail WAL_DIRECTORIES BYTES_PER_SECOND SECONDS FAULT_LIBRARY. One tablet
 * server whose WAL directories are throttled takes one table. Prints a line of JSON.
 */
final class DiskBench {
    private static final int TABLETS = 8;
    private static final int WRITERS = 16;
    private static final List<String> KEY = List.of("id");

    private final Cluster cluster;
    private final Node server;
    private final Disks disks;
    private final List<Path> logs;
    private final long millis;

    private DiskBench(Cluster cluster, boolean isKudu, int logCount, double seconds, String library) throws Exception {
        this.cluster = cluster;
        server = cluster.tabletServers().get(0);
        disks = new Disks(server, library);
        logs = IntStream.rangeClosed(1, logCount).mapToObj(i -> server.data.resolveSibling("wal-" + i)).toList();
        millis = (long)(seconds * 1000);
        server.command.removeIf(flag -> flag.startsWith("--fs_wal_dir="));
        String list = logs.stream().map(Path::toString).collect(Collectors.joining(","));
        server.command.add((isKudu ? "--fs_wal_dir=" : "--fs_wal_dirs=") + list);
        server.command.add("--fs_metadata_dir=" + server.data);
        server.command.add("--fs_data_dirs=" + server.data.resolveSibling("data"));
    }

    public static void main(String[] arguments) throws Exception {
        boolean isKudu = arguments[0].equals("kudu");
        String[] flags = isKudu ? new String[] {"--log_force_fsync_all=true"} : new String[0];
        try (Cluster cluster = Cluster.roles(Path.of(arguments[1]), isKudu, 1, 1, flags)) {
            var bench = new DiskBench(cluster, isKudu, Integer.parseInt(arguments[3]), Double.parseDouble(arguments[5]),
                                      arguments[6]);
            for (Path log : bench.logs) bench.disks.throttle(log, Long.parseLong(arguments[4]));
            try (KuduClient client = cluster.start().connect()) {
                if (arguments[2].equals("spread")) bench.spread(client);
                else bench.failOne(client);
            }
            cluster.checkAlive();
        }
    }

    private static List<LaneWriter> newWriters(KuduClient client, CreateTableOptions options) throws Exception {
        KuduTable table = client.createTable("big", WideRows.SCHEMA, options.setNumReplicas(1));
        return IntStream.range(0, WRITERS).mapToObj(lane -> new LaneWriter(client, table, lane)).toList();
    }

    private static long sum(List<LaneWriter> writers) {
        return writers.stream().mapToLong(LaneWriter::storedRows).sum();
    }

    /** From the first row sent to the last one answered. */
    private static double writeFor(List<LaneWriter> writers, long millis) throws Exception {
        long before = sum(writers);
        long start = System.nanoTime();
        writers.forEach(LaneWriter::start);
        Thread.sleep(millis);
        LaneWriter.stop(writers);
        double rate = (sum(writers) - before) * 1e9 / (System.nanoTime() - start);
        for (LaneWriter writer : writers) writer.checkNeverRefused();
        return rate;
    }

    /** Every batch goes to all tablets. */
    private void spread(KuduClient client) throws Exception {
        List<LaneWriter> writers = newWriters(client, new CreateTableOptions().addHashPartitions(KEY, TABLETS));
        writeFor(writers, millis / 4);
        double rate = writeFor(writers, millis);
        for (LaneWriter writer : writers) writer.checkRows();
        System.out.printf(Locale.ROOT, "{\"work\": \"spread\", \"rate\": %f, \"row_bytes\": %d}%n", rate,
                          WideRows.ROW_BYTES);
    }

    /** Every writer has one tablet, so that only those of the bad directory wait. They go on trying. */
    private void failOne(KuduClient client) throws Exception {
        var options = new CreateTableOptions().setRangePartitionColumns(KEY);
        for (int tablet = 1; tablet < TABLETS; tablet++) {
            PartialRow split = WideRows.SCHEMA.newPartialRow();
            split.addLong(0, LaneWriter.firstId(tablet * WRITERS / TABLETS));
            options.addSplitRow(split);
        }
        List<LaneWriter> writers = newWriters(client, options);
        writers.forEach(LaneWriter::start);
        Thread.sleep(millis / 4);
        double[] before = watch(writers);
        for (LaneWriter writer : writers) writer.checkNeverRefused();
        disks.fail(logs.get(0));
        double[] after = watch(writers);
        LaneWriter.stop(writers);

        int[] spared = IntStream.range(0, WRITERS).filter(i -> !writers.get(i).wasRefused()).toArray();
        if (spared.length != WRITERS - WRITERS / logs.size())
            throw new AssertionError(spared.length + " of " + WRITERS + " writers were never refused");
        server.kill();
        disks.mend();
        cluster.start();
        for (LaneWriter writer : writers) writer.checkRows();
        System.out.printf(Locale.ROOT, "{\"work\": \"fail\", \"before\": %f, \"after\": %f}%n",
                          IntStream.of(spared).mapToDouble(i -> before[i]).sum(),
                          IntStream.of(spared).mapToDouble(i -> after[i]).sum());
    }

    /** Each one's rows a second. */
    private double[] watch(List<LaneWriter> writers) throws InterruptedException {
        long start = System.nanoTime();
        long[] before = writers.stream().mapToLong(LaneWriter::storedRows).toArray();
        Thread.sleep(millis);
        double seconds = (System.nanoTime() - start) / 1e9;
        return IntStream.range(0, WRITERS)
            .mapToDouble(i -> (writers.get(i).storedRows() - before[i]) / seconds)
            .toArray();
    }
}
