import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.apache.kudu.client.KuduException;

/** Sends the same seeded steps to real Kudu and to Nyala, whose rows and error codes must agree. */
final class Differential {
    private static final int STEPS = 60;
    private static final int LINES_SHOWN = 4;

    private interface Step {
        List<String> run(Side side, Random random) throws Exception;
    }

    private final Server kudu;
    private final Server nyala;
    private final Map<String, Integer> tally = new TreeMap<>();
    private final List<String> history = new ArrayList<>();
    private List<String> definition;
    private Side kuduSide;
    private Side nyalaSide;
    private long seed;

    Differential(Server kudu, Server nyala) {
        this.kudu = kudu;
        this.nyala = nyala;
    }

    /** Neighbouring seeds of java.util.Random start alike, so they are scattered first. */
    static Random generator(long seed, int stream) {
        return new Random(new SplittableRandom(seed << 32 ^ stream & 0xffffffffL).nextLong());
    }

    void run(long newSeed) throws Exception {
        seed = newSeed;
        history.clear();
        definition = List.of();
        kuduSide = new Side(kudu.client(), seed);
        nyalaSide = new Side(nyala.client(), seed);
        definition = agree("create", Side::create);
        if (!kuduSide.hasTable()) return;
        Random random = generator(seed, Integer.MAX_VALUE);
        for (int step = 0; step < STEPS; step++) {
            int percent = step < 2 ? 0 : random.nextInt(100);
            if (percent < 22) agree("write", Side::write);
            else if (percent < 32) alter();
            else if (percent < 72) agree("scan", Side::scan);
            else if (percent < 84) agree("diff scan", Side::scanDifference);
            else if (percent < 92) agree("scan tokens", Side::scanTokens);
            else if (percent < 96) flush();
            else disturb(percent < 99);
        }
        agree("scan of all", Side::scanAll);
        agree("drop", Side::drop);
    }

    private void alter() throws Exception {
        agree("alter", Side::alter);
        definition = agree("describe", Side::describe);
    }

    /** The steps that follow may overlap the flush's end, and the merges after it. */
    private void flush() throws Exception {
        history.add("flush");
        if (nyala.flush()) tally.merge("flush", 1, Integer::sum);
    }

    /** Only Nyala is disturbed: no answer may depend on it. */
    private void disturb(boolean compact) throws Exception {
        history.add(compact ? "compact" : "kill and restart");
        if (compact) nyala.compact();
        else nyala.killAndRestart();
        agree("describe", Side::describe);
        agree("scan of all", Side::scanAll);
    }

    private List<String> agree(String name, Step step) throws Exception {
        List<String> wanted = outcome(step, kuduSide);
        List<String> got = outcome(step, nyalaSide);
        kudu.checkAlive();
        nyala.checkAlive();
        history.add(name +
                    (name.equals("alter") ? " " + kuduSide.choices + (isRefusal(wanted) ? " refused" : "") : ""));
        if (!got.equals(wanted)) throw new AssertionError(report(wanted, got));
        tally.merge(name + (isRefusal(wanted) ? " refused" : wanted.isEmpty() ? " empty" : ""), 1, Integer::sum);
        if (name.equals("write")) wanted.forEach(line -> tally.merge("row " + line.split(":")[0], 1, Integer::sum));
        return wanted;
    }

    private List<String> outcome(Step step, Side side) throws Exception {
        side.choices.clear();
        try {
            return step.run(side, generator(seed, history.size()));
        } catch (KuduException error) {
            side.choices.add(error.getMessage());
            return List.of("refused: " + Calls.code(error.getStatus()));
        } catch (RuntimeException error) {
            // The client's pruner throws the second for some bounds on ranges with hash schemas of their own, and the
            // builder of scan tokens wraps it.
            Throwable cause = error.getClass() == RuntimeException.class ? error.getCause() : error;
            if (!(cause instanceof IllegalArgumentException || cause instanceof IllegalStateException)) throw error;
            return List.of("refused: by the client: " + cause.getMessage());
        }
    }

    private static boolean isRefusal(List<String> lines) {
        return lines.size() == 1 && lines.get(0).startsWith("refused");
    }

    private String report(List<String> wanted, List<String> got) {
        int first = 0;
        while (first < Math.min(wanted.size(), got.size()) && wanted.get(first).equals(got.get(first))) first++;
        return String.format("the last of these steps disagrees at line %d: %s%ntable:%n%sKudu %s%n%sNyala %s%n%s",
                             first, history, excerpt(definition, 0, Integer.MAX_VALUE), kuduSide.choices,
                             excerpt(wanted, first, LINES_SHOWN), nyalaSide.choices, excerpt(got, first, LINES_SHOWN));
    }

    private static String excerpt(List<String> lines, int first, int count) {
        StringBuilder text = new StringBuilder();
        lines.stream().skip(first).limit(count).forEach(line -> text.append(String.format("    %.400s%n", line)));
        return text + "    (" + lines.size() + " lines)\n";
    }

    /** Agreement means little if a kind of step never ran, or was always refused. */
    void checkCoverage() {
        System.out.println("Agreed on: " + tally);
        for (String kind : List.of("write", "alter", "alter refused", "scan", "diff scan", "scan tokens", "flush", "row OK",
                                   "row Already present", "row Not found", "row Immutable", "row Invalid argument")) {
            if (!tally.containsKey(kind)) throw new AssertionError("the seeds never reached: " + kind);
        }
    }
}
