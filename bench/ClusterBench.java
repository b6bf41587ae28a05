import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Usage: ClusterBench kudu|nyala FOLDER, and then `replicated LINEITEM_FILE`, `failover KILLS LOAD_SECONDS`, `idle
 * TABLETS` or `many TABLETS`. Prints a line of JSON for each piece of work.
 */
final class ClusterBench {
    private ClusterBench() {
    }

    public static void main(String[] arguments) throws Exception {
        boolean isKudu = arguments[0].equals("kudu");
        String work = arguments[2];
        List<String> flags = new ArrayList<>(isKudu ? List.of("--log_force_fsync_all=true") : List.of());
        // Else Kudu would take 8 MiB of disk for each tablet. Its restart is only the quicker for this.
        if (isKudu && work.equals("many")) flags.add("--log_preallocate_segments=false");
        // Kudu sends heartbeats for each replicated tablet, and a few cores cannot carry those of thousands.
        int count = work.equals("idle") || (isKudu && work.equals("many")) ? 1 : 3;
        Path folder = Path.of(arguments[1]);
        try (Cluster cluster = Cluster.roles(folder, isKudu, count, count, flags.toArray(new String[0]))) {
            cluster.start();
            if (work.equals("replicated")) {
                ServerBench.insertReplicated(cluster, Lineitem.read(Path.of(arguments[3])));
            } else if (work.equals("failover")) {
                Failover.run(cluster, Integer.parseInt(arguments[3]), Double.parseDouble(arguments[4]));
            } else {
                SmallTablets.run(cluster, Integer.parseInt(arguments[3]), !isKudu || work.equals("idle"));
            }
            cluster.checkAlive();
        }
    }
}
