import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** Usage: Interop FOLDER FIRST_SEED LAST_SEED REGEX. Runs the parts whose names match. */
final class Interop {
    private static final int SEEDS_FOR_COVERAGE = 10;
    /** Quick, and with no background work, so that a seed gets the same answers every time. */
    private static final String[] JUDGE_FLAGS = {"--never_fsync", "--log_preallocate_segments=false",
                                                 "--enable_maintenance_manager=false"};

    interface Check {
        void run() throws Exception;
    }

    private static int passed;
    private static int failed;

    private Interop() {
    }

    public static void main(String[] arguments) {
        Path folder = Path.of(arguments[0]);
        Map<String, Check> parts = new LinkedHashMap<>();
        parts.put("cases", () -> cases(folder.resolve("cases")));
        parts.put("slow-readers", () -> TimeCases.slowReaders(folder.resolve("slow")));
        parts.put("clock-jump", () -> TimeCases.clockJump(folder.resolve("clock")));
        parts.put("feed-server", () -> FeedSite.runCases(folder.resolve("feed"), 1));
        parts.put("feed-cluster", () -> FeedSite.runCases(folder.resolve("feed-cluster"), 3));
        parts.put("policies", () -> PolicyCases.run(folder.resolve("policies")));
        parts.put("old-client", () -> oldClient(folder.resolve("old")));
        parts.put("seeds", () -> seeds(folder, Long.parseLong(arguments[1]), Long.parseLong(arguments[2])));
        runAndExit(parts, arguments[3]);
    }

    static void runAndExit(Map<String, Check> parts, String regex) {
        parts.forEach((name, part) -> {
            if (!Pattern.compile(regex).matcher(name).find()) return;
            long start = System.nanoTime();
            test(name, part);
            System.out.printf("%s took %.1f s%n", name, (System.nanoTime() - start) / 1e9);
        });
        System.out.printf("%d passed, %d failed%n", passed, failed);
        System.exit(passed > 0 && failed == 0 ? 0 : 1);
    }

    /** Counts the result, and goes on after a failure. */
    static void test(String name, Check check) {
        try {
            check.run();
            passed++;
        } catch (Exception | AssertionError failure) {
            fail(name, failure);
        }
    }

    private static void fail(String name, Throwable failure) {
        failed++;
        System.out.print("FAILED " + name + ": ");
        failure.printStackTrace(System.out);
    }

    private static void cases(Path folder) throws Exception {
        try (Server server = Server.nyala(folder)) {
            new Cases(server.start()).run();
        }
    }

    /** In a JVM of its own, since the two clients' classes have the same names. */
    private static void oldClient(Path folder) throws Exception {
        try (Server server = Server.nyala(folder)) {
            String java = Path.of(System.getProperty("java.home"), "bin/java").toString();
            server.start().run(java, "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("old.class.path"),
                               "OldClient", server.master);
        }
    }

    private static void seeds(Path folder, long first, long last) throws Exception {
        for (long next = first; next <= last;) next = seedsWhileKuduLives(folder.resolve("from-" + next), next, last);
    }

    /** Returns the first seed that it did not try. */
    private static long seedsWhileKuduLives(Path folder, long first, long last) throws Exception {
        try (Server kudu = Server.kudu(folder.resolve("kudu"), JUDGE_FLAGS);
             Server nyala = Server.nyala(folder.resolve("nyala"))) {
            Differential differential = new Differential(kudu.start(), nyala.start());
            for (long seed = first; seed <= last; seed++) {
                // The client would otherwise retry a dead server until its time is up.
                var watch = kudu.tabletProcess().onExit().thenRun(Thread.currentThread()::interrupt);
                try {
                    differential.run(seed);
                    passed++;
                } catch (Exception | AssertionError failure) {
                    nyala.checkAlive();
                    if (!kudu.tabletProcess().isAlive()) {
                        watch.join();
                        Thread.interrupted();
                        System.out.println("NO VERDICT on seed " + seed + ": it crashed Kudu");
                        return seed + 1;
                    }
                    fail("seed " + seed, failure);
                } finally {
                    watch.cancel(false);
                }
            }
            if (last - first + 1 >= SEEDS_FOR_COVERAGE) differential.checkCoverage();
            return last + 1;
        }
    }
}
