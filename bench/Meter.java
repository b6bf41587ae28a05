import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** Measures one piece of work: the servers' CPU time, and how long the client waits for each request. */
final class Meter {
    private static final String FLUSH_AGE = "flush_threshold_secs";
    private static final long POLL_MS = 250;
    private static final int QUIET_POLLS = 10;
    private static final double QUIET_CPU_S = 0.075;  // In those polls: 3% of a core, for each process.
    private static final long QUIET_BYTES = 64 << 10; // Written in those polls: a few lines of a log.
    private static final int POLLS_MAX = 2400;

    private final Servers server;
    private final double cpuAtStart;
    private final long start = System.nanoTime();
    private final List<Long> waits = new ArrayList<>();

    Meter(Servers server) {
        this.server = server;
        cpuAtStart = totalCpuSeconds(server);
    }

    void waited(long nanoseconds) {
        waits.add(nanoseconds);
    }

    /** The wall time is that of the waits, which leaves out the checking of answers. */
    void reportReads(String work, long count) {
        report(work, count, totalCpuSeconds(server), waits.stream().mapToLong(Long::longValue).sum());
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
        awaitQuiet(server, Meter::cpuSeconds, QUIET_CPU_S);
        System.out.printf("{\"work\": \"idle\", \"kib\": %d, \"threads\": %d}%n",
                          figure(server.tabletProcess(), "status", "VmRSS:"),
                          figure(server.tabletProcess(), "status", "Threads:"));
    }

    /** Has the servers flush what they hold and finish their merges. Returns their CPU time when they fell quiet. */
    static double settle(Servers server) throws IOException, InterruptedException {
        return flush(server, Meter::cpuSeconds, QUIET_CPU_S);
    }

    /** The same for servers whose idle CPU time is in question: they are done when they stop writing to the disk. */
    static void flushAll(Servers server) throws IOException, InterruptedException {
        flush(server, process -> figure(process, "io", "write_bytes:"), QUIET_BYTES);
    }

    private interface Gauge {
        double read(ProcessHandle process) throws IOException;
    }

    private static double flush(Servers server, Gauge gauge, double quiet) throws IOException, InterruptedException {
        String usual = server.flag(FLUSH_AGE);
        server.setFlag(FLUSH_AGE, "1");
        double reading = awaitQuiet(server, gauge, quiet);
        server.setFlag(FLUSH_AGE, usual);
        return reading;
    }

    /** Returns the sum of the last readings. The quiet polls count too, since a small flush could hide in them. */
    private static double awaitQuiet(Servers server, Gauge gauge, double quiet)
        throws IOException, InterruptedException {
        List<double[]> polls = new ArrayList<>();
        for (int poll = 0; poll < POLLS_MAX; poll++) {
            server.checkAlive();
            List<ProcessHandle> processes = server.measured();
            double[] readings = new double[processes.size()];
            boolean isQuiet = poll >= QUIET_POLLS;
            for (int i = 0; i < readings.length; i++) {
                readings[i] = gauge.read(processes.get(i));
                isQuiet = isQuiet && readings[i] - polls.get(poll - QUIET_POLLS)[i] < quiet;
            }
            if (isQuiet) return Arrays.stream(readings).sum();
            polls.add(readings);
            Thread.sleep(POLL_MS);
        }
        throw new IOException("the servers never fell quiet");
    }

    static double totalCpuSeconds(Servers server) {
        return server.measured().stream().mapToDouble(Meter::cpuSeconds).sum();
    }

    static double cpuSeconds(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }

    /** The number after that name in one of the process's files under /proc. */
    static long figure(ProcessHandle process, String file, String name) throws IOException {
        List<String> lines = Files.readAllLines(Path.of("/proc/" + process.pid(), file));
        String found = lines.stream().filter(line -> line.startsWith(name)).findFirst().orElseThrow();
        return Long.parseLong(found.split("\\s+")[1]);
    }

    static long mix(long hash, long value) {
        long product = (hash ^ value) * 0x9e3779b97f4a7c15L;
        return product ^ product >>> 29;
    }
}
