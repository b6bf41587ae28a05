import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;

/** Usage: Faults FOLDER SEED ROUNDS REGEX. Runs the parts whose names match. */
final class Faults {
    /** So that flushes, merges and the trimming of logs go on amid the faults. */
    private static final String BUSY = "--flush_threshold_secs=1";

    private Faults() {
    }

    public static void main(String[] arguments) {
        Path folder = Path.of(arguments[0]);
        long seed = Long.parseLong(arguments[1]);
        int rounds = Integer.parseInt(arguments[2]);
        Map<String, Interop.Check> parts = new LinkedHashMap<>();
        parts.put("growth", () -> Growth.run(folder.resolve("growth")));
        parts.put("served", () -> Rounds.run(Cluster.served(folder.resolve("served"), 3, BUSY), seed, rounds));
        parts.put("roles", () -> Rounds.run(Cluster.roles(folder.resolve("roles"), false, 3, 3, BUSY), seed, rounds));
        parts.put("kudu", () -> Rounds.run(Cluster.roles(folder.resolve("kudu"), true, 3, 3), seed, rounds));
        Interop.runAndExit(parts, arguments[3]);
    }
}
