import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** A directory that began embedded becomes a cluster while a client writes, and then loses its first node for good. */
final class Growth {
    private static final int EMBEDDED_ROWS = 100_000;

    private Growth() {
    }

    static void run(Path folder) throws Exception {
        try (Cluster cluster = Cluster.served(folder, 3)) {
            Node first = cluster.nodes.get(0);
            sql(first.data.toString(), Ledger.definition(1) + "; " + Ledger.filling(EMBEDDED_ROWS));
            first.start();
            cluster.awaitTabletServers(1);
            try (Ledger ledger = new Ledger(cluster, EMBEDDED_ROWS)) {
                ledger.awaitProgress();
                for (int count = 2; count <= 3; count++) {
                    cluster.nodes.get(count - 1).start();
                    cluster.awaitTabletServers(count);
                    ledger.awaitProgress();
                }
                replicate(cluster, "kudu://" + first.master);
                ledger.awaitProgress();
                cluster.checkReplicasAgree(3 * Ledger.TABLETS);

                first.destroy();
                ledger.awaitProgress();
                int rows = ledger.check();
                checkSurvivor("kudu://" + cluster.nodes.get(1).master, rows);
                cluster.checkAlive();
                System.out.printf("all %d rows outlived the first node%n", rows);
            }
        }
    }

    /** Waits as the manual tells an operator to: until the tablets have three replicas, and ksck is content. */
    private static void replicate(Cluster cluster, String target) throws IOException, InterruptedException {
        sql(target, "ALTER TABLE " + Ledger.TABLE + " SET TBLPROPERTIES ('kudu.num_tablet_replicas' = '3')");
        cluster.await(() -> {
            List<String> lines = sql(target, "SHOW PARTITIONS " + Ledger.TABLE).lines().toList();
            return lines.stream().filter(line -> line.endsWith(",3")).count() == Ledger.TABLETS ? null : "" + lines;
        });
        cluster.awaitHealth();
    }

    /** The catalog has outlived the first node too, and can be changed. */
    private static void checkSurvivor(String target, int rows) throws IOException, InterruptedException {
        sql(target, "ALTER TABLE " + Ledger.TABLE + " ADD COLUMN added INT DEFAULT 1");
        String answer = sql(target, "SELECT sum(added) FROM " + Ledger.TABLE);
        if (answer.lines().noneMatch(line -> line.equals("" + rows)))
            throw new AssertionError("SQL counts " + answer + " of " + rows + " rows");
    }

    private static String sql(String target, String text) throws IOException, InterruptedException {
        return Programs.output(Programs.nyala(), "sql", target, text, "--format", "csv");
    }
}
