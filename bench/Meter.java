import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** Measures one piece of work: the server's CPU time, and how long the client waits for each request. */
final class Meter {
    private static final String FLUSH_AGE = "flush_threshold_secs";
    private static final long POLL_MS = 250;
    private static final int QUIET_POLLS = 10;
    private static final double QUIET_CPU_S = 0.075; // In those polls: 3% of a core.
    private static final int POLLS_MAX = 1200;

    private final Server server;
    private final double cpuAtStart;
    private final long start = System.nanoTime();
    private final List<Long> waits = new ArrayList<>();

    Meter(Server server) {
        this.server = server;
        cpuAtStart = cpuSeconds(server);
    }

    void waited(long nanoseconds) {
        waits.add(nanoseconds);
    }

    /** The wall time is that of the waits, which leaves out the checking of answers. */
    void reportReads(String work, long count) {
        report(work, count, cpuSeconds(server), waits.stream().mapToLong(Long::longValue).sum());
    }

    /** The wall time ends with the last acknowledgement, and the CPU time with the upkeep that is left. */
    void reportWrites(String work, long count) throws IOException, InterruptedException {
        long wall = System.nanoTime() - start;
        report(work, count, settle(server), wall);
    }

    private void report(String work, long count, double cpuAtEnd, long wallNanoseconds) {
        Collections.sort(waits);
        long p99 = waits.get((int)Math.ceil(waits.size() * 0.99) - 1);
        System.out.printf(Locale.ROOT, "{\"work\": \"%s\", \"count\": %d, \"cpu\": %f, \"wall\": %f, \"p99\": %f}%n",
                          work, count, cpuAtEnd - cpuAtStart, wallNanoseconds / 1e9, p99 / 1e9);
    }

    static void reportIdle(Server server) throws IOException, InterruptedException {
        awaitQuiet(server);
        List<String> status = Files.readAllLines(Path.of("/proc/" + server.tabletProcess().pid() + "/status"));
        System.out.printf("{\"work\": \"idle\", \"kib\": %s, \"threads\": %s}%n", field(status, "VmRSS:"),
                          field(status, "Threads:"));
    }

    /** Has the server flush what it holds and finish its merges. Returns its CPU time when it fell quiet. */
    static double settle(Server server) throws IOException, InterruptedException {
        String usual = server.flag(FLUSH_AGE);
        server.setFlag(FLUSH_AGE, "1");
        double cpu = awaitQuiet(server);
        server.setFlag(FLUSH_AGE, usual);
        return cpu;
    }

    /** The quiet polls are charged too, since a small flush could hide in them. */
    private static double awaitQuiet(Server server) throws IOException, InterruptedException {
        List<Double> cpu = new ArrayList<>();
        for (int poll = 0; poll < POLLS_MAX; poll++) {
            server.checkAlive();
            cpu.add(cpuSeconds(server));
            if (poll >= QUIET_POLLS && cpu.get(poll) - cpu.get(poll - QUIET_POLLS) < QUIET_CPU_S) return cpu.get(poll);
            Thread.sleep(POLL_MS);
        }
        throw new IOException("the server never fell quiet");
    }

    private static double cpuSeconds(Server server) {
        return server.tabletProcess().info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }

    private static String field(List<String> status, String name) {
        return status.stream().filter(line -> line.startsWith(name)).findFirst().orElseThrow().split("\\s+")[1];
    }

    static long mix(long hash, long value) {
        long product = (hash ^ value) * 0x9e3779b97f4a7c15L;
        return product ^ product >>> 29;
    }
}
