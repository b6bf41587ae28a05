import java.nio.file.Path;
import java.util.List;
import org.apache.kudu.client.KuduClient;

/** One server or three, as the cases of the change feed need them. */
record FeedSite(Cluster cluster, KuduClient client) {
    static final int SCANNER_LIFETIME_MS = 1500;

    static void runCases(Path folder, int nodeCount) throws Exception {
        try (Cluster cluster = Cluster.served(folder, nodeCount, "--scanner_ttl_ms=" + SCANNER_LIFETIME_MS).start();
             KuduClient client = cluster.connect()) {
            FeedSite site = new FeedSite(cluster, client);
            new FeedCases(site).run();
            new FeedCalls(site).run();
        }
    }

    void compact() throws Exception {
        Programs.output(Programs.nyala(), "compact", "kudu://" + cluster.masters());
    }

    /** With SIGKILL. The flags last until the next restart. */
    void restart(String... flags) throws Exception {
        for (Node node : cluster.nodes) {
            node.kill();
            node.command.addAll(List.of(flags));
        }
        cluster.start();
        for (Node node : cluster.nodes) node.command.removeAll(List.of(flags));
    }
}
