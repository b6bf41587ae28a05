import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Usage: OverloadBench kudu|nyala FOLDER, and then `bursts ROUNDS FLAG...` or `tenfold SECONDS FAULT_LIBRARY`.
 * Prints a line of JSON.
 */
final class OverloadBench {
    private OverloadBench() {
    }

    public static void main(String[] arguments) throws Exception {
        boolean isKudu = arguments[0].equals("kudu");
        boolean isBursts = arguments[2].equals("bursts");
        String[] flags = isKudu ? new String[] {"--log_force_fsync_all=true"} : new String[0];
        try (Cluster cluster = Cluster.roles(Path.of(arguments[1]), isKudu, 1, isBursts ? 3 : 1, flags)) {
            if (isBursts) {
                List<String> recipe = new ArrayList<>(List.of(arguments).subList(4, arguments.length));
                // Kudu refuses to start while its cache, of 512 MiB, is larger than most of its memory.
                if (isKudu && recipe.get(0).startsWith("--memory_limit")) recipe.add("--block_cache_capacity_mb=16");
                cluster.tabletServers().forEach(node -> node.command.addAll(recipe));
                Bursts.run(cluster.start(), isKudu, Integer.parseInt(arguments[3]));
            } else {
                Tenfold.throttle(cluster.tabletServers().get(0), arguments[4]);
                Tenfold.run(cluster.start(), Double.parseDouble(arguments[3]));
            }
            cluster.checkAlive();
        }
    }
}
